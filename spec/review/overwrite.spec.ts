import { appendFileSync, copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { strToU8, unzipSync, zipSync } from "fflate";
import Papa from "papaparse";
import { describe, expect, test } from "vitest";
import { finial, inRepository, scratch } from "../support/files.ts";
import { line, toJsonLines } from "../support/results.ts";
import { INVOICE, review, toLines } from "./review.ts";

const row = (id, text) => ({ id, text, price: "12.50" });
const LINES = [
  line("b", row("b", "=1+1\r\nmore"), { label: "x", share: 0.1 + 0.2 }, { position: 2 }),
  line("-a", row("-a", "é"), { label: "y" }, { position: 1 }),
  line("c", row("c", ""), undefined, { position: 3 }),
];
const LATER = [
  line("b", LINES[0].row, { label: "z", isNew: true }, { position: 2, attempt: 2, run: { confidence: 1 } }),
  line("d", row("d", "late"), { label: "x" }, { position: 4 }),
];

async function exported(name) {
  const at = scratch();
  const results = at("results.jsonl", toJsonLines(LINES));
  const exportTo = async (out) => (await finial(["export", results, "--out", out])).code;
  await exportTo(at(name));
  return { at, results, exportTo, path: at(name) };
}

async function expectKept(path, write, code = 2) {
  const before = readFileSync(path);
  expect(await write(path), path).toBe(code);
  expect(readFileSync(path)).toEqual(before);
}

describe("export replaces", () => {
  test.each(["csv", "jsonl", "xlsx"])("an untouched .%s, after more rows have run", async (kind) => {
    const { results, exportTo, path } = await exported(`labels.${kind}`);
    appendFileSync(results, toJsonLines(LATER));
    expect(await exportTo(path)).toBe(0);
  });

  test("an untouched export of other results", async () => {
    const { at, path } = await exported("labels.csv");
    expect((await finial(["export", at("other.jsonl", toJsonLines(LATER)), "--out", path])).code).toBe(0);
    expect(readFileSync(path, "utf8")).toContain("late");
  });
});

describe("export does not replace", () => {
  const EDITS = {
    "a corrected cell": (rows) => rows.with(1, rows[1].with(4, "corrected")),
    "a filled cell": (rows) => rows.with(3, rows[3].with(4, "x")),
    "an inserted column": (rows) => rows.map((cells, at) => cells.toSpliced(1, 0, at ? "" : "notes")),
    "a deleted column": (rows) => rows.map((cells) => cells.toSpliced(1, 1)),
    "a deleted row": (rows) => rows.toSpliced(1, 1),
    "sorted rows": ([header, ...rows]) => [header, ...rows.toReversed()],
    "a title": (rows) => [["Checked by Ann"], ...rows],
  };

  test("an export that has been edited in any way, whether it has a digest or not", async () => {
    const { at, exportTo, path } = await exported("labels.csv");
    const { data } = Papa.parse(readFileSync(path, "utf8"), { skipEmptyLines: true });
    for (const [name, edit] of Object.entries(EDITS))
      await expectKept(at(`${name}.csv`, Papa.unparse(edit(data))), exportTo);
    await expectKept(at("labels.csv", Papa.unparse(EDITS["a corrected cell"](data))), exportTo);
  });

  test("a copy of an export, which has no digest", async () => {
    const { at, exportTo, path } = await exported("labels.csv");
    copyFileSync(path, at("copy.csv"));
    await expectKept(at("copy.csv"), exportTo);
  });

  test("a workbook that a spreadsheet has saved, which may have comments", async () => {
    const { at, exportTo, path } = await exported("labels.xlsx");
    const saved = zipSync({ ...unzipSync(readFileSync(path)), "docProps/app.xml": strToU8("<Properties/>") });
    await expectKept(at("labels.xlsx", saved), exportTo);
  });

  test.each(["csv", "jsonl", "xlsx"])("a .%s export that was the job's input, at any stage", async (kind) => {
    const { at, path } = await exported(`1.${kind}`);
    let input = path;
    for (const stage of [2, 3]) {
      const [results, own] = [at(`results-${stage}.jsonl`), at(`${stage}.${kind}`)];
      await finial(["run", "spec/support/plain-agent.mjs", input, "--prompt", "{id}", "--out", results]);
      const exportTo = async (out) => (await finial(["export", results, "--out", out])).code;
      await expectKept(input, exportTo);
      expect([await exportTo(own), await exportTo(own)]).toEqual([0, 0]);
      input = own;
    }
  });

  test("merged labels, unless the new export has every row that a person decided", async () => {
    const { at, rows, results, mergeFiles } = await review(toLines([INVOICE, INVOICE]));
    const [ann, bob] = rows.map((one) => at(`${one.id}.csv`, Papa.unparse([{ ...one, "payload.total": "1" }])));
    const labels = at("labels.jsonl");
    await mergeFiles([ann], labels);
    await expectKept(labels, async () => (await finial(["export", results, "--where", "id=T2", "--out", labels])).code);
    await expectKept(labels, async () => (await mergeFiles([bob], labels)).code);
    expect((await mergeFiles([ann, bob], labels)).code).toBe(0);
  });
});

test("run appends to no file but results", async () => {
  const { at, path } = await exported("labels.jsonl");
  const [agent, input] = [inRepository("spec/support/shop-agent.mjs"), at("input.csv", "id,text\n1,A1\n")];
  const runTo = async (out) => (await finial(["run", agent, input, "--prompt", "{text}", "--out", out])).code;
  writeFileSync(at("notes.txt"), "One line, with no line break");
  await Promise.all(
    [path, at("review.csv", "id,reviewed\n1,x\n"), at("notes.txt")].map((out) => expectKept(out, runTo, 1)),
  );
});

test("report replaces an untouched page of its own, and no other", async () => {
  const at = scratch();
  const results = at("results.jsonl", toJsonLines(LINES));
  const reportTo = async (html) => (await finial(["report", results, "--html", html])).code;
  expect([await reportTo(at("report.html")), await reportTo(at("report.html"))]).toEqual([0, 0]);
  const annotated = readFileSync(at("report.html"), "utf8").replace("<h1>", "<p>Checked by Ann</p><h1>");
  await expectKept(at("report.html", annotated), reportTo);
  await expectKept(at("report.html", annotated.replace(/<!-- finial.*/, "")), reportTo);
  await expectKept(at("index.html", "<h1>My site</h1>"), reportTo);
});
