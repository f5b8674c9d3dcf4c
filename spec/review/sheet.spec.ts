import { readFileSync } from "node:fs";
import fc from "fast-check";
import { strFromU8, unzipSync } from "fflate";
import Papa from "papaparse";
import { readSheet } from "read-excel-file/node";
import { describe, expect, test } from "vitest";
import writeXlsxFile from "write-excel-file/node";
import { finial, inRepository, linesOf, scratch } from "../support/files.ts";
import { line, toJsonLines } from "../support/results.ts";
import { INVOICE, job, mergeCells, pick, readCsv, review, tickets, toLines } from "./review.ts";

describe("a sheet", () => {
  test("guards each CSV cell that a spreadsheet would convert, and no other", async () => {
    const guarded = ["007", "3-4", "2024-03-01", "12.50", "123456789012345678", "1e5", "MARCH1", "true", "#N/A", "=1"];
    const plain = ["Acme", "7", "A1", "It's 5", "😀"];
    const { rows } = await review(toLines([...guarded, ...plain].map((vendor) => ({ ...INVOICE, vendor }))));
    expect(rows.map((row) => row["payload.vendor"])).toEqual([...guarded.map((text) => `'${text}`), ...plain]);
    const numbers = await review(toLines([12.5, -3, 1.234, 0.1 + 0.2].map((total) => ({ ...INVOICE, total }))));
    expect(numbers.rows.map((row) => row["payload.total"])).toEqual(["12.5", "-3", "'1.234", `'${0.1 + 0.2}`]);
  });

  test.each(["csv", "xlsx", "jsonl"])("comes back from .%s with nothing edited, whatever its text", async (format) => {
    const pieces = [..."'\"=-+@;,\t\r\n 07.e#é😀\ufffd\uffff\x1b", "_x0041_", "true", "null", "\ud83d"];
    const texts = fc.sample(fc.string({ unit: fc.constantFrom(...pieces), maxLength: 6 }), { seed: 1, numRuns: 300 });
    const lines = texts.map((text, at) =>
      line(at, { text, line: `Line ${at}` }, { ...INVOICE, vendor: text, address: { city: text, zip: "" } }),
    );
    const { at, sheet, mergeFiles } = await review(lines);
    await sheet(`sheet.${format}`);
    expect((await mergeFiles([at(`sheet.${format}`)])).stderr).toContain(
      "0 rows edited, 0 confirmed, 0 unsure, and 300",
    );
  });

  test("holds no formula if it is opened with another separator, and reads back whole", async () => {
    const texts = ["ok;=1+1", "a; @x;'=b", "a\t-2+3", "one\n=1+1", "list:\n- first"];
    const at = scratch();
    const results = at("results.jsonl", toJsonLines(texts.map((text, id) => line(id, { text }, INVOICE))));
    await finial(["export", results, "--out", at("labels.csv")]);
    const pieces = readFileSync(at("labels.csv"), "utf8").split(/[;\t\n]/);
    expect(pieces.filter((piece) => /^\s*[=+@-]/.test(piece))).toEqual([expect.stringMatching(/^- first/)]);
    const { readRows } = await import("finial/dataset");
    const read = [];
    for await (const { text } of readRows(at("labels.csv"))) read.push(text);
    expect(read).toEqual(texts);
  });

  test("as a workbook has text cells, dropdowns, a frozen header and instructions", async () => {
    const { at, call } = job(tickets(30));
    await call("--out", at("sheet.xlsx"));
    const files = unzipSync(readFileSync(at("sheet.xlsx")));
    const sheet = strFromU8(files["xl/worksheets/sheet1.xml"]);
    expect(sheet).toMatch(/state="frozen".*sqref="C2:C\d+".*Choices!\$A\$1:\$C\$1/s);
    expect(sheet.match(/<c r="C2"[^>]*>/)[0]).toContain(' s="');
    expect(strFromU8(files["xl/styles.xml"])).toMatch(/formatCode="@"|numFmtId="49"/);
    expect((await readSheet(at("sheet.xlsx"), "Choices"))[0]).toEqual(["refund", "delivery", "other"]);
    expect((await readSheet(at("sheet.xlsx"), "Instructions"))[0][0]).toContain("fill in payload.intent.");
    expect((await call("--corrections", at("sheet.xlsx"))).stderr).toContain("0 rows edited");
  });

  test("has a column for each leaf of a nested payload", async () => {
    const address = { city: "Leeds", zip: "0113" };
    const { rows, merge } = await review(toLines([address, null, address].map((address) => ({ ...INVOICE, address }))));
    expect(Object.keys(rows[0]).filter((name) => name.includes("address"))).toEqual([
      "payload.address.city",
      "payload.address.zip",
    ]);
    const typed = (at, city, zip) => ({ ...rows[at], "payload.address.city": city, "payload.address.zip": zip });
    const { labels } = await merge([typed(0, "York", "'0113"), typed(1, "Hull", "01482"), typed(2, "", "")]);
    expect(pick(labels, "payload.address.city", "payload.address.zip", "source")).toEqual([
      ["York", "0113", "person"],
      ["Hull", "01482", "person"],
      [null, null, "person"],
    ]);
  });
});

test("a record with ever new keys stays one cell, which is untouched even if its row runs again", async () => {
  const counting = (count) => toLines(Array.from({ length: 150 }, (_, at) => ({ counts: { [`word ${at}`]: count } })));
  const { rows, merge, at } = await review(counting(1), "record");
  expect(rows[0]["payload.counts"]).toBe('{"word 0":1}');
  at("results.jsonl", toJsonLines(counting(2)));
  const { labels } = await merge([rows[0], { ...rows[1], "payload.counts": '{"other":3}' }]);
  expect(pick(labels.slice(0, 2), "payload.counts", "source")).toEqual([
    [{ "word 0": 2 }, "open"],
    [{ other: 3 }, "person"],
  ]);
});

describe("a cell that differs", () => {
  test("is an edit, and is read by its field's type", async () => {
    const cases = [
      ["vendor", "007", "7", "7"],
      ["vendor", "007", "'07", "07"],
      ["vendor", "12.50", "12.5", "12.5"],
      ["vendor", "Acme", "ACME", "ACME"],
      ["vendor", "a b", "a  b", "a  b"],
      ["vendor", "Acme", "'-5 Ltd", "-5 Ltd"],
      ["vendor", "Acme", "'Tis", "'Tis"],
      ["vendor", "Acme", "", ""],
      ["total", 12.345, "12.35", 12.35],
      ["total", 10.25, "1,234.50", 1234.5],
      ["total", 10, "0,5", 0.5],
      ["total", 10, "0", 0],
      ["isPaid", true, "No", false],
      ["kind", "invoice", " CREDIT_NOTE", "credit_note"],
      ["kind", "invoice", "'01", "01"],
      ["due", null, "2024-03-25", "2024-03-25"],
      ["due", "2024-03-01", "", null],
      ["note", "Old", "", null],
      ["paid by", "Ann", "Bob", "Bob"],
      ["tags", ["urgent"], "Foreign, urgent", ["foreign", "urgent"]],
      ["tags", ["urgent"], "", []],
      ["lines", [], '[{"count": 2}]', [{ count: 2, unit: "piece" }]],
    ];
    const { outcomes, stderr } = await mergeCells(cases);
    expect(outcomes, stderr).toEqual(cases.map(([, , , value]) => [value, "person"]));
  });

  test("is no edit if it reads as the same value", async () => {
    const cases = [
      ["total", 1234.5, "1.234,50"],
      ["isPaid", true, "WAHR"],
      ["kind", "invoice", "Invoice"],
      ["vendor", "007", "007"],
    ];
    expect((await mergeCells(cases)).outcomes).toEqual(cases.map(([, stored]) => [stored, "open"]));
  });

  test("is refused with its place if it does not fit", async () => {
    const cases = [
      ["total", 10, "1,234", 'payload.total: got "1,234"; expected a number'],
      ["total", 10, "", "payload.total: missing"],
      ["due", "2024-03-01", "04/05/2024", "payload.due: got"],
      ["kind", "invoice", "invoce", 'payload.kind: got "invoce"'],
      ["lines", [], "[{count: 2}]", "payload.lines: got"],
      ["vendor", "Acme", "#NAME?", 'payload.vendor: A spreadsheet has made "#NAME?"'],
      ["vendor", "Acme", "9.87654E+17", "payload.vendor: A spreadsheet has made"],
      ["vendor", "In 東京", "In ??", "payload.vendor has question marks"],
    ];
    const { code, stderr } = await mergeCells(cases);
    expect(code).toBe(1);
    for (const [at, [, , , cause]] of cases.entries())
      expect(stderr).toContain(`line ${at + 2}, id "T${at + 1}": ${cause}`);
  });
});

describe("the other columns", () => {
  test("`reviewed` is a closed set", async () => {
    const marks = ["ok", "X", "Yes", "TRUE", "1", "✔️", "unsure", "?"];
    const { rows, merge } = await review(toLines(marks.map(() => INVOICE)));
    const marked = (some) => merge(some.map((reviewed, at) => ({ ...rows[at], reviewed })));
    expect((await marked(marks)).labels.map(({ source }) => source)).toEqual([
      ...Array(6).fill("person"),
      "open",
      "open",
    ]);
    const { stderr } = await marked(["not sure about this", "Ann", "no", "credit_note", "ok?"]);
    expect(stderr.match(/`reviewed` says/g)).toHaveLength(5);
  });

  test("an answer in another column is refused, and the column is named", async () => {
    const lines = tickets(20).map((one) => ({ ...one, row: { ...one.row, gold: "" } }));
    const { waiting, giveBack } = job(lines);
    const [first, second, third] = await waiting();
    const { code, stderr, decided } = await giveBack([
      { ...first, label: "refund", assignee: "" },
      { ...second, gold: "Other" },
      { ...third, assignee: "Ann" },
    ]);
    expect([code, decided]).toEqual([1, 0]);
    expect(stderr).toMatch(/line 2.*The column `label` says "refund".*\n.*line 3.*`gold`.*\n.*1 untouched/);

    const shown = await review(toLines([INVOICE, INVOICE, INVOICE]));
    const refused = await shown.merge([
      { ...shown.rows[0], fixed: "Acme Ltd", vendor: "", notes: "" },
      { ...shown.rows[1], reviewed: "ok", vendor: "Acme Ltd" },
      { ...shown.rows[2], notes: "Ask Bob" },
    ]);
    expect(refused.stderr).toMatch(/`fixed`.*\n.*`vendor`.*\n.*1 untouched/);
  });
});

describe("what a spreadsheet does is no edit:", () => {
  test("a number that a plain export's workbook keeps to 15 digits", async () => {
    const { at, results, mergeFiles } = await review(toLines([{ ...INVOICE, total: 0.1 + 0.2 }]));
    await finial(["export", results, "--out", at("plain.xlsx")]);
    expect((await mergeFiles([at("plain.xlsx")])).stderr).toContain("0 rows edited");
  });

  test("an input's boolean in capitals, though another boolean there is refused", async () => {
    const { rows, merge } = await review([line("T1", { id: "T1", isVip: true, weight: "0.0" }, INVOICE)]);
    expect((await merge([{ ...rows[0], isVip: "TRUE", weight: "0" }])).stderr).toContain("and 1 untouched");
    expect((await merge([{ ...rows[0], isVip: "FALSE" }])).stderr).toContain('The column `isVip` says "FALSE"');
  });

  test("text that is a boolean in the spreadsheet's language, since it is guarded", async () => {
    const { rows } = await review(toLines([{ ...INVOICE, vendor: "Falsch" }]));
    expect(rows[0]["payload.vendor"]).toBe("'Falsch");
  });
});

describe("a sheet that 086ee11 exported", () => {
  const stored = (name) => inRepository(`spec/fixtures/v1/086ee11-review/${name}`);
  async function mergeWith(path) {
    const { call, labels } = job(linesOf(stored("results.jsonl")), "invoice");
    const ended = await call("--corrections", path);
    return { ...ended, labels: (await labels()).rows };
  }

  test.each(["csv", "xlsx", "jsonl"])("is untouched as .%s", async (format) => {
    expect((await mergeWith(stored(`sheet.${format}`))).stderr).toContain(
      "0 rows edited, 0 confirmed, 0 unsure, and 5",
    );
  });

  test("gives its edits and marks, also where its ids have lost their zeros", async () => {
    const rows = readCsv(stored("sheet.csv")).map((row) => ({ ...row, id: String(Number(row.id)) }));
    Object.assign(rows[0], { reviewed: "x" });
    Object.assign(rows[1], { "payload.due": "2024-03-05" });
    Object.assign(rows[2], { "payload.address": '{"city":"York","zip":"01904"}' });
    Object.assign(rows[3], { reviewed: "no" });
    const at = scratch();
    await writeXlsxFile([Object.keys(rows[0]), ...rows.map(Object.values)]).toFile(at("sheet.xlsx"));
    for (const path of [at("sheet.csv", Papa.unparse(rows)), at("sheet.xlsx")]) {
      const { labels, stderr } = await mergeWith(path);
      expect(
        labels && pick(labels, "id", "payload.vendor", "payload.due", "payload.address.city", "source"),
        stderr,
      ).toEqual([
        ["001", "Acme", null, null, "person"],
        ["002", "007", "2024-03-05", null, "person"],
        ["003", "=Zoë", null, "York", "person"],
        ["004", "Acme", null, null, "open"],
        ["005", null, null, null, "open"],
      ]);
    }
  });

  test("is refused where a spreadsheet may have changed a cell that was not guarded, or a mark is a doubt", async () => {
    const rows = readCsv(stored("sheet.csv"));
    const edited = [
      { ...rows[1], "payload.vendor": "07/01/26", reviewed: "x" },
      { ...rows[0], reviewed: "Not Sure" },
    ];
    const { stderr } = await mergeWith(scratch()("sheet.csv", Papa.unparse(edited)));
    expect(stderr).toMatch(/payload.vendor was "007", and a spreadsheet may have made "07.*\n.*says "Not Sure"/);
  });

  test.each(["Nein", "Duplicate", "Ann Lee"])("does not take %s in `reviewed` for a name", async (reviewed) => {
    const row = { ...readCsv(stored("sheet.csv"))[0], reviewed };
    const ended = await mergeWith(scratch()("sheet.csv", Papa.unparse([row])));
    expect(ended).toMatchObject({ code: 1, stderr: expect.stringContaining(`\`reviewed\` says "${reviewed}"`) });
  });

  test.each(["x", "ok"])("keeps 007 where a spreadsheet has made 7 of it, in a row marked %s", async (reviewed) => {
    const row = { ...readCsv(stored("sheet.csv"))[1], "payload.vendor": "7", reviewed };
    const { labels } = await mergeWith(scratch()("sheet.csv", Papa.unparse([row])));
    expect(pick(labels, "payload.vendor", "source")[1]).toEqual(["007", "person"]);
  });
});
