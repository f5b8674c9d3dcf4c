import { readdirSync, readFileSync } from "node:fs";
import { readResults } from "finial/dataset";
import { readSheet } from "read-excel-file/node";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { finial, linesOf, scratch } from "../support/files.ts";
import { line, toJsonLines } from "../support/results.ts";
import { OK, shop, Ticket } from "../support/shop.ts";

const options = (position) => ({ position, run: { costUsd: 0.1 + 0.2 } });
const LINES = [
  line("b", { id: "b", text: "old", price: "0", stop: "" }, { stale: 1 }, options(2)),
  line("b", { id: "b", text: "@é,\n\x1b_x0041_", price: "12.50", stop: "007" }, undefined, options(2)),
  line("a", { id: "a", text: "=1+1", price: "-5", stop: "1" }, { n: -2, tags: ["x"], note: "-2+3" }, options(1)),
];
const HEADER = ["id", "text", "price", "row.stop", "stop", "payload.n", "payload.tags", "payload.note", "costUsd"];

async function exportTo(name, lines = LINES) {
  const at = scratch();
  const ended = await finial(["export", at("results.jsonl", toJsonLines(lines)), "--out", at(name)]);
  return { ...ended, at, path: at(name) };
}

describe("finial export", () => {
  test("writes CSV in the input's order, in which text is no formula and numbers stay numbers", async () => {
    const { path, stderr } = await exportTo("labels.csv");
    expect(readFileSync(path, "utf8").split("\r\n")).toEqual([
      `\ufeff${HEADER}`,
      `a,"'=1+1",-5,1,finish,-2,"[""x""]","'-2+3",0.3`,
      `b,"'@é,\n\x1b_x0041_",12.50,007,refusal,,,,0.3`,
      "",
    ]);
    expect(stderr).toMatch(/^Wrote 2 rows/);
  });

  test("writes a workbook whose text is unchanged", async () => {
    expect(await readSheet((await exportTo("labels.xlsx")).path)).toEqual([
      HEADER,
      ["a", "=1+1", -5, "1", "finish", -2, '["x"]', "-2+3", 0.3],
      ["b", "@é,\n\x1b_x0041_", 12.5, "007", "refusal", null, null, null, 0.3],
    ]);
  });

  test("keeps the order of a file that the release wrote and says so, and gives no prose as an answer", async () => {
    const prose = (stop) => ({ run: { stop, output: "Hi.", costUsd: 1 } });
    const lines = [
      line(2, "x", undefined, prose("end_turn")),
      line(1, "y", undefined, prose("end_turn_without_finish")),
    ];
    const { path, stderr } = await exportTo("labels.jsonl", lines);
    expect(linesOf(path)).toEqual([
      { id: "2", row: "x", stop: "end_turn", output: "Hi.", costUsd: 1 },
      { id: "1", row: "y", stop: "end_turn_without_finish", output: null, costUsd: 1 },
    ]);
    expect(stderr).toContain("does not record the input's order");
  });

  test("renames an input column that differs from one of its own only in letter case", async () => {
    const { path } = await exportTo("labels.jsonl", [line("a", { id: "a", Stop: "Main St" }, OK)]);
    expect(linesOf(path)).toMatchObject([{ "row.Stop": "Main St", stop: "finish" }]);
  });

  test("replaces an earlier export, but never the input or the results", async () => {
    const { at } = await exportTo("labels.csv");
    const codeFor = async (out) => (await finial(["export", at("results.jsonl"), "--out", out])).code;
    expect(await codeFor(at("labels.csv"))).toBe(0);
    expect([await codeFor(at("input.csv", "id,text\n")), await codeFor(at("results.jsonl"))]).toEqual([2, 2]);
    expect([readFileSync(at("input.csv"), "utf8"), linesOf(at("results.jsonl")).length]).toEqual(["id,text\n", 3]);
  });

  test("refuses a cell that Excel would cut, and leaves no file", async () => {
    const { code, stderr, at } = await exportTo("labels.xlsx", [line("a", { text: "x".repeat(40_000) }, OK)]);
    expect([code, readdirSync(at(""))]).toEqual([1, ["results.jsonl"]]);
    expect(stderr).toMatch(/`text` of the id "a" is longer.*\.csv/);
  });
});

describe("readResults", () => {
  async function readAll(lines, options) {
    const all = [];
    for await (const one of readResults(scratch()("results.jsonl", toJsonLines(lines)), options)) all.push(one);
    return all;
  }

  test("gives each id's last line", async () => {
    const lines = LINES.slice(1).map((one) => ({ ...one, run: { ...one.run, version: 2 }, payload: one.run.payload }));
    expect(await readAll(LINES)).toEqual([
      { ...lines[0], source: "open" },
      { ...lines[1], source: "model" },
    ]);
  });

  test("parses payloads with the agent's schema, and names a row that does not fit", async () => {
    const { agent } = shop([], { finish: Ticket.extend({ answer: z.string().transform((text) => text.length) }) });
    expect(await readAll([line("a", {}, OK)], { agent })).toMatchObject([{ run: { payload: { answer: 5 } } }]);
    await expect(readAll(LINES, { agent })).rejects.toThrow(/results.jsonl, id "a": /);
  });
});
