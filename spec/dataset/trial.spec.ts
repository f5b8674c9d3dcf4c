// Trying an agent on a dataset, and then changing it.

import { readdirSync, readFileSync } from "node:fs";
import { runDataset } from "finial/dataset";
import { scriptedClient } from "finial/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { finial, linesOf, sample, scratch } from "../support/files.ts";
import { finish, OK, shop } from "../support/shop.ts";

const rowsOf = (count) => Array.from({ length: count }, (_, at) => ({ id: `r${at}`, text: `row ${at}` }));
const script = ({ messages }) => (JSON.stringify(messages[0]).includes("chat") ? "Nice weather." : finish());

/** Each start has a new agent, and resolves to the ids that it ran. */
function job(out = scratch()("results.jsonl", "")) {
  const warned = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => warned.mockRestore());
  async function start(rows, options, agentOptions) {
    const before = linesOf(out).length;
    await runDataset(shop(script, agentOptions).agent, rows, { out, prompt: "{text}", concurrency: 1, ...options });
    return linesOf(out)
      .slice(before)
      .map(({ id }) => id);
  }
  return { out, start, warned };
}

describe("a sample", () => {
  test("is the same for a seed, lies within a larger one, and is skipped by the full run", async () => {
    const rows = rowsOf(40);
    const { start, out } = job();
    const drawn = await start(rows, { sample: 5 });
    expect(drawn).toHaveLength(5);
    expect(drawn).not.toEqual(["r0", "r1", "r2", "r3", "r4"]);
    expect(await job().start(rows, { sample: 5 })).toEqual(drawn);
    expect(await job().start(rows, { sample: 5, seed: 1 })).not.toEqual(drawn);
    expect(await start(rows, { sample: 8 })).toHaveLength(3);
    expect(await start(rows)).toHaveLength(32);
    for (const { id, position } of linesOf(out)) expect(rows[position - 1].id).toBe(id);
  });

  test("numbers rows without ids as the full run does", async () => {
    const rows = rowsOf(20).map(({ text }) => ({ text }));
    const { start, out } = job();
    await start(rows, { sample: 4 });
    expect(await start(rows)).toHaveLength(16);
    for (const { id, row } of linesOf(out)) expect(row).toEqual(rows[id - 1]);
  });

  test("that is larger than the input takes all of it", async () => {
    expect(await job().start(rowsOf(2), { sample: 5 })).toEqual(["r0", "r1"]);
  });
});

describe("a changed agent", () => {
  test.each([
    ["model", { model: "claude-haiku-5-5" }, {}],
    ["prompt", { prompt: "Ticket: {text}" }, {}],
    ["system prompt", {}, { system: "Be brief." }],
    ["schema", {}, { finish: z.object({ status: z.string(), answer: z.string() }) }],
  ])("is noticed by its %s, and `changed` redoes the other's rows once", async (_, options, agentOptions) => {
    const { start, warned } = job();
    await start(rowsOf(2));
    await start(rowsOf(2));
    expect(warned).not.toHaveBeenCalled();
    expect(await start(rowsOf(3), options, agentOptions)).toEqual(["r2"]);
    expect(String(warned.mock.calls)).toContain("another");
    expect(await start(rowsOf(3), { ...options, redo: ["changed"] }, agentOptions)).toEqual(["r0", "r1"]);
    expect(await start(rowsOf(3), { ...options, redo: ["changed"] }, agentOptions)).toEqual([]);
  });

  test("`changed` redoes a row whose text was edited, and not one whose label was", async () => {
    const { start } = job();
    const [first, second] = rowsOf(2);
    await start([first, second]);
    const edited = [
      { ...first, label: "new" },
      { ...second, text: "other" },
    ];
    expect(await start(edited, { redo: ["changed"] })).toEqual(["r1"]);
  });

  test("`failed` redoes the rows without a payload, on the model that is named", async () => {
    const { start, out } = job();
    const rows = [...rowsOf(1), { id: "c", text: "chat" }];
    await start(rows);
    expect(await start(rows, { redo: ["failed"], model: "claude-opus-5-6" })).toEqual(["c"]);
    expect(linesOf(out)).toMatchObject([
      { run: { payload: OK } },
      {},
      { attempt: 2, run: { model: "claude-opus-5-6" } },
    ]);
  });
});

test("`show` lists the failed rows, and --gold finds a payload's only field", async () => {
  const { start, out } = job();
  const rows = [
    { id: "a", text: "row", label: "billing" },
    { id: "c", text: "chat", label: "billing" },
  ];
  const client = scriptedClient((request) =>
    typeof script(request) === "string" ? "Hi." : finish({ team: "billing" }),
  );
  await start(rows, {}, { client, finish: z.object({ team: z.string() }) });
  expect((await finial(["show", out, "--stop", "failed"])).stdout).toMatch(/^c\tend_turn_without_finish[^\n]*\n$/);
  const { gold } = JSON.parse((await finial(["report", out, "--gold", "label", "--json"])).stdout);
  expect(gold).toMatchObject({ labelled: 2, correct: 1 });
});

describe("finial run", () => {
  const AGENT = "spec/support/shop-agent.mjs";

  test("--dry-run shows prompts, flaws and totals, writes nothing, and brackets the cost", async () => {
    const at = scratch();
    const input = at("input.csv", "id,text\na,order\u001b1\nb,order2\na,order3\nTotal,3\n");
    const args = ["run", AGENT, input, "--out", at("results.jsonl"), "--prompt", "{text}"];
    const { code, stdout, stderr } = await finial([...args, "--dry-run"], { EFFECTS: at("effects") });
    expect([code, readdirSync(at(""))]).toEqual([1, ["input.csv"]]);
    expect(stdout).toContain("The prompt of b:\n  order2\n");
    expect(stdout).not.toContain("\u001b");
    expect(stdout).toContain("3 rows would run on claude-sonnet-5-6; 1 cannot be run.");
    expect(stderr).toMatch(
      /line 4: The id "a" is a duplicate.*line 5: This last row looks like a spreadsheet's totals/s,
    );

    await finial(args);
    const paid = linesOf(at("results.jsonl")).reduce((sum, { run }) => sum + run.costUsd, 0);
    const [low, high] = /\$([\d.]+) to \$([\d.]+)/.exec(stdout).slice(1).map(Number);
    expect([low < paid, paid < high]).toEqual([true, true]);
  });

  test("knows its own rows, and another model's, in a file of format version 1", async () => {
    const at = scratch();
    const out = at("results.jsonl", sample("dataset.jsonl"));
    const args = ["run", AGENT, at("rows.csv", sample("rows.csv")), "--out", out, "--prompt", "{text}"];
    const dry = async (...more) => (await finial([...args, "--dry-run", "--redo", "changed", ...more])).stdout;
    expect(await dry()).toMatch(/1 row would run on claude-sonnet-5-6; 1 done already.*At the mean cost/s);
    expect(await dry("--model", "claude-haiku-5-5")).toContain("2 rows would run on claude-haiku-5-5.");
    expect(readFileSync(out, "utf8")).toBe(sample("dataset.jsonl"));
  });
});
