// Reviews of jobs that are not tidy, labels that a team already has, and what a report makes of a review.

import { appendFileSync, writeFileSync } from "node:fs";
import { defineAgent } from "finial";
import { readResults, runDataset } from "finial/dataset";
import { scriptedClient } from "finial/testing";
import Papa from "papaparse";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { finial, scratch } from "../support/files.ts";
import { line, toJsonLines } from "../support/results.ts";
import { answer, INVOICE, job, pick, tickets, toLines, truthOf } from "./review.ts";

const report = async (results, ...flags) => JSON.parse((await finial(["report", results, "--json", ...flags])).stdout);
const covers = ([low, high], share) => low <= share && share <= high;

describe("a job that is not tidy", () => {
  test("is reviewed though it mixes agents or lacks rows, and the statement says what is missing", async () => {
    const lines = tickets(20);
    const { finish, labels } = job(
      lines.with(-1, { ...lines.at(-1), inputRows: 30, agent: { model: "m", digest: "d" } }),
    );
    await finish();
    expect((await labels()).stdout).toMatch(/^At least 95% of these 20 labels.*their job is unfinished: .*10/s);
  });

  test("loses the rows that were deleted from its input under `prune`, and does not pay again for one that returns", async () => {
    const out = scratch()("results.jsonl");
    let requests = 0;
    const client = scriptedClient(() => ({ call: "finish", input: { n: ++requests } }));
    const agent = defineAgent({ model: "claude-haiku-5-5", client, finish: z.object({ n: z.number() }) });
    async function run(ids, options) {
      const rows = ids.map((id) => ({ id, text: id }));
      await runDataset(agent, rows, { out, prompt: "{text}", concurrency: 1, ...options });
      const kept = [];
      for await (const { id } of readResults(out)) kept.push(id);
      return kept.sort();
    }
    await run(["a", "b", "c"]);
    expect(await run(["a", "c"])).toEqual(["a", "b", "c"]);
    expect(await run(["a", "c"], { prune: true, limit: 1 })).toEqual(["a", "b", "c"]);
    expect(await run(["a", "c"], { prune: true })).toEqual(["a", "c"]);
    expect((await report(out)).job).toMatchObject({ isComplete: true, inputRows: 2 });
    expect([await run(["a", "b", "c"]), requests]).toEqual([["a", "b", "c"], 3]);
  });

  test("is complete once a duplicate id has been deleted from its input", async () => {
    const at = scratch();
    const run = (text) =>
      finial([
        "run",
        "examples/practice/agent.mjs",
        at("in.csv", text),
        "--prompt",
        "{text}",
        "--out",
        at("out.jsonl"),
      ]);
    await run("id,text\na,One\na,Two\nb,Three\n");
    await run("id,text\na,One\nb,Three\n");
    expect((await report(at("out.jsonl"))).job.isComplete).toBe(true);
  });

  test("gets a sheet though a row holds the bytes of a file", async () => {
    const document = {
      type: "document",
      source: { type: "base64", media_type: "application/pdf", data: "A".repeat(40_000) },
    };
    const message = [{ type: "text", text: "See the invoice." }, document];
    const { call, waiting, at } = job([line("A#1", { message }, { intent: "refund", reason: "" })]);
    expect((await call("--out", at("sheet.xlsx"))).code).toBe(0);
    expect((await waiting())[0].message).toBe("See the invoice.\n(document, which only the page can show)");
  });
});

describe("--gold", () => {
  test("takes a team's labels as decisions, once, and names those that the schema refuses", async () => {
    const { call, finish, labels, logged, at, results } = job(tickets(300));
    const given = Array.from({ length: 60 }, (_, n) => ({
      id: `T${n}`,
      Label: n === 1 ? "refnud" : truthOf(`T${n}`).toUpperCase(),
    }));
    const flags = ["--gold", "label", "--gold-from", at("gold.csv", Papa.unparse(given))];
    expect(await call(...flags)).toMatchObject({
      code: 1,
      decided: 59,
      stderr: expect.stringContaining('id "T1": payload.intent'),
    });
    await call(...flags);
    expect(logged("decision")).toHaveLength(59);
    await finish();
    expect(pick((await labels()).rows, "payload.intent", "source", "reviewer")[0]).toEqual([
      "refund",
      "person",
      "label",
    ]);
    expect(covers((await report(results)).gold.interval, 5 / 6)).toBe(true);
  });

  test("reads a label with a comma in it as one item of a list, as does a sheet, and a gate counts what was left out", async () => {
    const garden = "Home, garden and tools";
    const lines = toLines(Array(3).fill({ topics: ["Toys"] }));
    const { call, waiting, giveBack, labels } = job(lines.with(0, { ...lines[0], row: { label: garden } }), "topics");
    await call("--gold", "label");
    await giveBack((await waiting()).map((row) => ({ ...row, "payload.topics": `Toys, ${garden}` })));
    expect(pick((await labels()).rows, "payload.topics").flat()).toEqual([
      [garden],
      ["Toys", garden],
      ["Toys", garden],
    ]);

    const out = scratch()("results.jsonl");
    const client = scriptedClient(() => ({ call: "finish", input: { topics: ["Toys"] } }));
    const finish = z.object({ topics: z.array(z.enum(["Toys", garden])) });
    const rows = [
      { text: "a", label: "Toys", old: "Toys" },
      { text: "b", label: garden, old: "Games" },
    ];
    await runDataset(defineAgent({ model: "claude-haiku-5-5", client, finish }), rows, { out, prompt: "{text}" });
    expect((await report(out, "--gold", "label")).gold.accuracy).toBe(0.5);
    expect((await finial(["report", out, "--gold", "old", "--min-accuracy", "0.9"])).code).toBe(4);
  });
});

test("--measure asks for a sample alone, and states the agent's accuracy", async () => {
  const { call, finish, labels } = job(tickets(900));
  expect(await call("--measure")).toMatchObject({ state: "sample", waiting: 150 });
  const { decided, interval, stderr } = await finish();
  expect([decided, covers(interval, 5 / 6)]).toEqual([150, true]);
  expect(stderr).toMatch(/^The agent alone is right on 8\d\.\d% of these 900 rows; 95% interval/);
  expect((await labels()).stdout).not.toContain("At least");
});

describe("finial report, after a review", () => {
  test("weights the decided rows, and gives a method that the log bears out", async () => {
    const { call, finish, results, logged } = job(tickets(600));
    await call();
    expect((await report(results)).gold).toBeUndefined();
    await finish();
    const { gold, labelling } = await report(results);

    const [{ order, sample }] = logged("draw");
    const rightOf = (ids) => ids.filter((id) => id.slice(1) % 6 > 0).length;
    const accuracy = (500 - rightOf(order) + (rightOf(sample) * order.length) / sample.length) / 600;
    expect(gold).toMatchObject({ labelled: 600, accuracy: expect.closeTo(accuracy, 9) });
    expect([covers(gold.interval, 5 / 6), covers(gold.shares.refund.interval, 1 / 3)]).toEqual([true, true]);
    expect(labelling.method).toContain(`the order of ${order.length} rows, and drew ${sample.length} of them`);
    expect((await finial(["report", results])).stdout).toMatch(/^Review\n {2}At least 95% of these 600 labels/);
  });

  test("keeps its confusions when a row is added, and stays unbiased under a second plan", async () => {
    const { finish, results } = job(tickets(600));
    await finish();
    const { confusion } = (await report(results)).gold;
    appendFileSync(results, toJsonLines(tickets(601).slice(-1)));
    expect((await report(results)).gold.confusion).toEqual(confusion);

    writeFileSync(results, toJsonLines(tickets(660)));
    await finish();
    const { gold } = await report(results);
    expect([gold.labelled, covers(gold.interval, 5 / 6)]).toEqual([660, true]);
  });

  test("does not take a row that a reviewer was unsure of for the agent's mistake", async () => {
    const { toSample, giveBack, results } = job(
      tickets(301, 1000)
        .slice(1)
        .map((one, n) => ({ ...one, position: n + 1 })),
    );
    await giveBack((await toSample()).map((row, at) => (at < 10 ? { ...row, reviewed: "unsure" } : answer(row))));
    const { gold, labelling } = await report(results);
    expect([gold.accuracy, labelling.statement.at(-1)]).toEqual([1, expect.stringContaining("undecided")]);
  });

  test("scores each field of a whole payload, or the one that --by names", async () => {
    const { waiting, giveBack, results } = job(toLines(Array(4).fill(INVOICE)), "invoice");
    await giveBack(
      (await waiting()).map((row, at) => ({ ...row, reviewed: "ok", ...(at === 0 && { "payload.total": "11" }) })),
    );
    const { fields } = (await report(results)).gold;
    expect(pick(fields, "path", "correct")).toEqual(
      expect.arrayContaining([
        ["total", 3],
        ["vendor", 4],
      ]),
    );
    expect((await report(results, "--by", "vendor")).gold.accuracy).toBe(1);
    expect((await report(results, "--by", "total")).gold.confusion).toEqual({ 10: { 10: 3 }, 11: { 10: 1 } });
  });
});
