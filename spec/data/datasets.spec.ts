import { expect, test } from "vitest";
import { finial, linesOf, scratch } from "../support/files.ts";
import { dataFile, rowsOf } from "./rows";

test("the questions example runs on SQuAD rows, and is scored against their labels", async () => {
  const [rows, out] = [rowsOf("questions.jsonl"), scratch()("results.jsonl")];
  const { code } = await finial(["run", "examples/questions/offline.ts", dataFile("questions.jsonl"), "--out", out]);
  const { stops, score } = JSON.parse(
    (await finial(["report", out, "--score", "examples/questions/score.ts", "--json"])).stdout,
  );
  const correct = linesOf(out).filter(({ row, run }) => row.impossible === (run.payload.status === "impossible"));
  expect([code, stops, score.rows, score.right]).toEqual([0, { finish: rows.length }, rows.length, correct.length]);
});

test("each ticket reaches the model as its text, without its label", async () => {
  const out = scratch()("results.jsonl");
  const agent = "spec/support/shop-agent.mjs";
  const { code } = await finial(["run", agent, dataFile("tickets.csv"), "--prompt", "{text}", "--out", out]);
  const lines = linesOf(out);
  expect([code, new Set(lines.map(({ id }) => id)).size]).toEqual([0, 300]);
  for (const { row, run } of lines) expect(run.messages[0]).toEqual({ role: "user", content: row.text });
});
