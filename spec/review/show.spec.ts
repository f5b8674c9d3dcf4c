import { describe, expect, test } from "vitest";
import { finial, scratch } from "../support/files.ts";
import { line, toJsonLines } from "../support/results.ts";

describe("show --where", () => {
  const LINES = [
    line("a", { lang: "en", gold: "x" }, { status: "x" }),
    line("b", { lang: "en", gold: "x" }, { status: "y" }),
    line("c", { lang: "de", gold: "x" }, { status: "y" }),
  ];
  const show = (...flags) => finial(["show", scratch()("results.jsonl", toJsonLines(LINES)), ...flags]);

  test("lists the rows that match, also beside --wrong", async () => {
    expect((await show("--where", "payload.status=Y")).stdout.match(/^\w+/gm)).toEqual(["b", "c"]);
    expect((await show("--where", "lang!=de", "--wrong", "--gold", "gold")).stdout.match(/^\w+/gm)).toEqual(["b"]);
  });

  test("refuses a misspelt path before it prints a row", async () => {
    expect(await show("--where", "langauge!=de")).toMatchObject({ code: 2, stdout: "" });
  });
});

test("show lists every row if it is given no id", async () => {
  const lines = ["a", "b"].map((id) => line(id, { text: id }, id === "a" ? { status: "x" } : undefined));
  const { code, stdout } = await finial(["show", scratch()("results.jsonl", toJsonLines(lines))]);
  expect([code, stdout.match(/^\w+/gm)]).toEqual([0, ["a", "b"]]);
});

test("show gives a run's confidence, votes and quotes, and marks its samples", async () => {
  const { run } = line("a", {}, { status: "x" });
  const { message, ...turn } = run.turns[0];
  const sample = {
    ...turn,
    sample: true,
    discarded: [{ type: "tool_use", id: "s", name: "finish", input: { status: "y" } }],
  };
  const voted = {
    turns: [...run.turns, sample],
    calls: [{ id: "call-1", ok: true, name: "lookup", input: {}, result: "" }],
    confidence: 2 / 3,
    votes: [
      { value: "x", count: 2 },
      { value: "y", count: 1 },
    ],
    quotes: [
      { path: "evidence", text: "Late\x1b[2J" },
      { path: "items[0].source", text: "shipped", callId: "call-1" },
    ],
  };
  const results = scratch()("results.jsonl", toJsonLines([line("a", {}, { status: "x" }, { run: voted })]));
  const { stdout } = await finial(["show", results, "a"]);
  expect(stdout).toMatch(/Sample 2 of the vote\n {2}sample +finish \{"status":"y"\}\n/);
  expect(stdout.split("\n").slice(-6, -1)).toEqual([
    "  confidence 0.6667",
    '  votes      2 for "x"',
    '             1 for "y"',
    '  quote      evidence: "Late\\u001b[2J", from the user',
    '  quote      items[0].source: "shipped", from the result of lookup',
  ]);
});
