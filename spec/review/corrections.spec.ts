import { appendFileSync, readFileSync } from "node:fs";
import Papa from "papaparse";
import { describe, expect, test } from "vitest";
import writeXlsxFile from "write-excel-file/node";
import { finial, linesOf } from "../support/files.ts";
import { line, toJsonLines } from "../support/results.ts";
import { AGENT, INVOICE, pick, review, toLines } from "./review.ts";

describe("review --corrections", () => {
  test("merges edits and marks by id, counts the rest, and leaves the results as they were", async () => {
    const { rows, merge, results } = await review(toLines([INVOICE, INVOICE, INVOICE, undefined, INVOICE, undefined]));
    const before = readFileSync(results, "utf8");
    const filled = { kind: "invoice", vendor: "New", total: "5", isPaid: "no", tags: "[]" };
    const { labels, stderr } = await merge([
      { ...rows[3], ...Object.fromEntries(Object.entries(filled).map(([key, cell]) => [`payload.${key}`, cell])) },
      { ...rows[2], text: "An input cell was changed." },
      { ...rows[1], reviewed: "x" },
      { ...rows[0], "payload.total": "12.5" },
    ]);
    expect(pick(labels, "id", "text", "stop", "payload.total", "payload.isPaid", "source")).toEqual([
      ["T1", "Hi 1", "finish", 12.5, true, "person"],
      ["T2", "Hi 2", "finish", 10, true, "person"],
      ["T3", "Hi 3", "finish", 10, true, "open"],
      ["T4", "Hi 4", "refusal", 5, false, "person"],
      ["T5", "Hi 5", "finish", 10, true, "open"],
      ["T6", "Hi 6", "refusal", null, null, "open"],
    ]);
    expect(stderr).toContain("2 rows edited, 1 confirmed, 0 unsure, and 1 untouched.");
    expect(stderr).toContain('The source is `open` for 3 rows: "T3", "T5", "T6".');
    expect(readFileSync(results, "utf8")).toBe(before);
  });

  test("reads a file with another separator, a title, other columns and capitals, and the same as a workbook", async () => {
    const { rows, at, mergeFiles } = await review(toLines([INVOICE, INVOICE]));
    const edited = [rows[1], { ...rows[0], "payload.kind": "credit_note" }];
    const names = Object.keys(rows[0]).toReversed();
    const table = [
      ["Checked in March"],
      [],
      ["Comment", ...names.map((name) => name.toUpperCase())],
      ...edited.map((row) => [
        "Hm",
        ...names.map((name) => (name === "payload.vendor" ? row[name] : row[name].toUpperCase())),
      ]),
    ];
    await writeXlsxFile(table).toFile(at("edited.xlsx"));
    for (const path of [at("edited.csv", Papa.unparse(table, { delimiter: ";" })), at("edited.xlsx")]) {
      const { labels, stderr } = await mergeFiles([path]);
      expect(labels && pick(labels, "payload.kind", "payload.vendor", "source"), stderr).toEqual([
        ["credit_note", "Acme", "person"],
        ["invoice", "Acme", "open"],
      ]);
    }
  });

  test("reads a CSV that LibreOffice opened as windows-1252", async () => {
    const { at, mergeFiles } = await review([line("é1", {}, { ...INVOICE, vendor: "Zoë in 東京" })]);
    const garbled = readFileSync(at("review.csv"), "latin1");
    const { labels } = await mergeFiles([at("edited.csv", garbled.replace(" in ", " près de "))]);
    expect(pick(labels, "id", "payload.vendor")).toEqual([["é1", "Zoë près de 東京"]]);
  });

  test("takes the values of JSON Lines as they are", async () => {
    const { at, sheet, mergeFiles } = await review(toLines([{ ...INVOICE, vendor: "007" }, INVOICE]));
    await sheet("review.jsonl");
    const [first, second] = linesOf(at("review.jsonl")).sort((a, b) => a.id.localeCompare(b.id));
    const edited = [{ ...first, "payload.vendor": "7", "payload.total": 1.234 }, second];
    const { labels } = await mergeFiles([at("review.jsonl", toJsonLines(edited))]);
    expect(pick(labels, "payload.vendor", "payload.total", "source")).toEqual([
      ["7", 1.234, "person"],
      ["Acme", 10, "open"],
    ]);
  });

  test("finds ids that a spreadsheet has changed, in the input's own column", async () => {
    const changed = { "007": "7", 7: "7", "-3xK9": "'-3xK9", "123456789012345678": "1.23457E+17", "3-4": "4-Mar" };
    const lines = Object.keys(changed).map((id) =>
      line(id, { ticket: id, id: `other ${id}`, source: "mail" }, INVOICE),
    );
    const { rows, merge } = await review(lines);
    const { labels, stderr } = await merge(
      Object.entries(changed).map(([id, ticket], at) => ({ ...rows[at], ticket, "payload.vendor": `For ${id}` })),
    );
    expect(labels && pick(labels, "ticket", "payload.vendor", "row.source"), stderr).toEqual(
      lines.map(({ id }) => [id, `For ${id}`, "mail"]),
    );
  });

  test("finds a long id that a workbook has rounded", async () => {
    const { rows, at, mergeFiles } = await review([line("123456789012345678", {}, INVOICE)]);
    await writeXlsxFile([
      ["id", "revision", "reviewed"],
      ["1.23456789012346E+17", rows[0].revision, "x"],
    ]).toFile(at("edited.xlsx"));
    const { labels } = await mergeFiles([at("edited.xlsx")]);
    expect(pick(labels, "id", "source")).toEqual([["123456789012345678", "person"]]);
  });

  test("reports every id that is unknown, out of its row or answered twice", async () => {
    const { rows, merge } = await review(toLines([INVOICE, INVOICE, INVOICE, INVOICE]));
    const { code, stderr, labels } = await merge([
      { ...rows[0], reviewed: "ok" },
      { ...rows[1], revision: `${rows[1].revision}x` },
      { ...rows[2], id: "T9" },
      { ...rows[2], id: "T4" },
      { ...rows[2], id: "" },
      { ...rows[0], "payload.total": "11" },
    ]);
    expect([code, labels]).toEqual([1, undefined]);
    expect(stderr).toContain('line 3, id "T2": Its `revision` has been changed');
    expect(stderr).toContain('line 4: The results have no id "T9"');
    expect(stderr).toContain('line 5: The `revision` is not that of the id "T4"');
    expect(stderr).toContain("line 6: The row has no id");
    expect(stderr).toContain('line 7, id "T1": The id is also in line 2, with another answer');
    expect(stderr).toContain("5 rows could not be taken. All the others are saved.");
  });

  test("takes what reviewers said of rows that have run again, and no old answer that they left alone", async () => {
    const lines = toLines([INVOICE, INVOICE, INVOICE]);
    const { rows, merge, results } = await review(lines);
    const again = lines.map(({ id, row }) => line(id, row, { ...INVOICE, total: 99 }, { attempt: 2 }));
    appendFileSync(results, toJsonLines(again));
    const { labels } = await merge([rows[0], { ...rows[1], reviewed: "ok" }, { ...rows[2], "payload.total": "11" }]);
    expect(pick(labels, "payload.total", "source")).toEqual([
      [99, "open"],
      [10, "person"],
      [11, "person"],
    ]);

    const { revision, ...plain } = rows[0];
    expect((await merge([plain])).stderr).toContain("may have run again since this file was exported");
    expect((await merge([{ ...plain, reviewed: "ok" }])).labels[0]).toMatchObject({ "payload.total": 10 });
  });

  test("merges several reviewers' files, one of them made by hand", async () => {
    const { rows, at, mergeFiles } = await review(toLines([INVOICE, INVOICE]));
    const ann = at("ann.csv", Papa.unparse([{ ...rows[0], reviewed: "✓", reviewer: "Ann" }]));
    const { labels } = await mergeFiles([ann, at("bob.csv", "id,Payload Total,Checked on\nT2,3,Monday\n")]);
    expect(pick(labels, "payload.total", "source")).toEqual([
      [10, "person"],
      [3, "person"],
    ]);
  });

  test("does not take an input's own columns `reviewed` and `revision` for its own", async () => {
    const { at, mergeFiles } = await review([line("a", { reviewed: "yes", revision: "3" }, INVOICE)]);
    const { labels } = await mergeFiles([at("plain.csv", "id,reviewed,revision,payload.total\na,yes,3,10\n")]);
    expect(pick(labels, "reviewed", "source")).toEqual([["yes", "open"]]);
  });

  test("warns if a payload column seems to have been sorted alone", async () => {
    const { rows, merge } = await review(toLines(Array.from({ length: 12 }, (_, total) => ({ ...INVOICE, total }))));
    const { stderr } = await merge(
      rows.map((row, at) => ({ ...row, "payload.total": rows.at(-1 - at)["payload.total"] })),
    );
    expect(stderr).toContain("sorted without the others");
  });

  test("moves a row to another member of a union", async () => {
    const answered = { status: "answered", answer: "Paris" };
    const { rows, merge } = await review(toLines([answered, { status: "impossible", reason: "No" }]), "union");
    const moved = { ...rows[0], "payload.status": "Impossible", "payload.reason": "Not there" };
    expect((await merge([moved])).stderr).toMatch(/line 2, id "T1": payload\.answer.*empty the others/);
    const { labels } = await merge([{ ...moved, "payload.answer": "" }]);
    expect(labels[0]).toMatchObject({ "payload.status": "impossible", "payload.answer": null, source: "person" });
  });

  test("corrects a payload that is a single value", async () => {
    const { rows, merge } = await review(toLines(["spam", undefined]), "scalar");
    const { labels } = await merge(rows.map((row) => ({ ...row, payload: "HAM" })));
    expect(labels.map(({ payload }) => payload)).toEqual(["ham", "ham"]);
  });

  test("keeps transformed and defaulted fields as they are stored, and refuses an edit that a transform would change", async () => {
    const payload = { label: "a", cents: 0, code: "X", batch: "first" };
    const run = { payloadInput: { label: "a", cents: 0, code: "x" } };
    const { rows, merge } = await review(
      [1, 2].map((id) => line(id, { text: `Row ${id}` }, payload, { run })),
      "transforms",
    );
    const { labels } = await merge([{ ...rows[0], "payload.label": "b" }]);
    expect(labels[0]).toMatchObject({ "payload.label": "b", "payload.code": "X", "payload.batch": "first" });

    const { stderr } = await merge([
      { ...rows[0], "payload.cents": "250" },
      { ...rows[1], "payload.code": "y" },
    ]);
    expect(stderr).toMatch(
      /payload.cents cannot be corrected in a sheet, because the schema transforms it.*\n.*payload.code cannot/,
    );
  });

  test("refuses a file that is no export, and an --out that is the corrections", async () => {
    const { at, results, mergeFiles } = await review(toLines([INVOICE]));
    expect((await mergeFiles([at("input.csv", "id,text\nT1,Hi\n")])).stderr).toContain("no column payload.FIELD");
    const file = at("review.csv");
    const ended = await finial(["review", results, "--corrections", file, "--agent", AGENT, "--out", file]);
    expect(ended).toMatchObject({ code: 2, stderr: expect.stringContaining("would overwrite the corrections") });
  });
});
