// Reviews that were underway, and sheets that were out, when 97c67aa was the release. write-review-samples.mjs made them.

import { appendFileSync, readFileSync } from "node:fs";
import Papa from "papaparse";
import { readSheet } from "read-excel-file/node";
import { expect, test } from "vitest";
import writeXlsxFile from "write-excel-file/node";
import { agentFile, readCsv } from "../review/review.ts";
import { finial, inRepository, linesOf, scratch } from "../support/files.ts";

const stored = (name) => inRepository(`spec/fixtures/v2/97c67aa-review/${name}`);

function intentOf(text) {
  if (/where/i.test(text)) return "delivery";
  if (/refund|money back/i.test(text)) return "refund";
  return /arrive|tracking|courier|address/.test(text) ? "delivery" : "other";
}
const answer = (row) => ({ ...row, "payload.intent": intentOf(row.text), reviewed: "ok", reviewer: "Ann" });

function open(stage) {
  const at = scratch();
  const results = at("results.jsonl", readFileSync(stored("results.jsonl")));
  if (stage) at("results.decisions.jsonl", readFileSync(stored(`${stage}.decisions.jsonl`)));
  async function review(...flags) {
    const ended = await finial(["review", results, "--agent", "examples/practice/agent.mjs", "--json", ...flags]);
    expect(ended.code, ended.stderr).toBe(0);
    return { ...ended, ...JSON.parse(ended.stdout) };
  }
  async function finish() {
    for (let round = 0; (await review("--out", at(`${round}.csv`))).state !== "done"; round++)
      await review("--corrections", at(`${round}.csv`, Papa.unparse(readCsv(at(`${round}.csv`)).map(answer))));
    const { stdout } = await finial(["export", results, "--out", at("labels.jsonl")]);
    return { stdout, labels: linesOf(at("labels.jsonl")) };
  }
  return { at, results, review, finish };
}

async function filledIn(at, name) {
  if (name.endsWith(".csv")) return at(name, Papa.unparse(readCsv(stored(name)).map(answer)));
  const [header, ...cells] = await readSheet(stored(name));
  const rows = cells.map((row) => answer(Object.fromEntries(header.map((column, at) => [column, row[at]]))));
  await writeXlsxFile([header, ...rows.map(Object.values)]).toFile(at(name));
  return at(name);
}

test.each([
  ["sample", "csv", { decided: 19, waiting: 82 }],
  ["sample", "xlsx", { decided: 19, waiting: 82 }],
  ["doubtful", "csv", { decided: 103, waiting: 59 }],
  ["doubtful", "xlsx", { decided: 103, waiting: 59 }],
])("a review in the %s stage takes its .%s back, and finishes under its own plan", async (state, format, counts) => {
  const { at, review, finish } = open(state);
  expect(await review()).toMatchObject({ state, ...counts, stderr: expect.stringContaining("because they disagree") });
  const { decided } = await review("--corrections", await filledIn(at, `${state}.${format}`));
  expect(decided).toBe(counts.decided + counts.waiting);

  const { stdout, labels } = await finish();
  expect(stdout).toMatch(/^At least 95% of these 200 labels are right/);
  const byPerson = labels.filter(({ source }) => source === "person");
  expect(byPerson.filter((row) => row["payload.intent"] === intentOf(row.text))).toHaveLength(162);
});

test("its decisions still count under a new plan, or wait again with the reason", async () => {
  const { at, results, review, finish } = open("doubtful");
  const { decided } = await review();
  const [last] = linesOf(results).slice(-1);
  appendFileSync(results, `${JSON.stringify({ ...last, id: "new", row: { id: "new", text: "Hello" } })}\n`);
  expect((await review()).decided).toBeGreaterThanOrEqual(decided);
  expect((await finish()).stdout).toMatch(/^At least 95% of these 201 labels are right/);

  const { stderr } = await open("doubtful").review(
    "--agent",
    agentFile(at, "fewerIntents"),
    "--overall-accuracy",
    "0.96",
  );
  expect(stderr).toContain("Waiting again because the schema no longer accepts the answer");
});

test("a sheet from `export --below` is read by `review --corrections`", async () => {
  const { at, review, finish } = open();
  expect(await review("--corrections", await filledIn(at, "below.csv"))).toMatchObject({ decided: 200 });
  expect((await finish()).stdout).toMatch(/^At least 95% of these 200 labels are right/);
});

test("its promise does not outlast a new value of an enum, also if no row has run again", async () => {
  const { at, review, finish } = open("doubtful");
  await finish();
  const agent = at(
    "wider.mjs",
    `import { defineAgent } from ${JSON.stringify(inRepository("dist/index.js"))};
    import { z } from ${JSON.stringify(inRepository("node_modules/zod/index.js"))};
    const finish = z.looseObject({ intent: z.enum(["refund", "delivery", "other", "fraud"]) });
    export default defineAgent({ model: "m", finish });`,
  );
  expect((await review("--agent", agent)).stderr).toContain("An enum has gained a value");
  expect((await review("--agent", agent)).state).not.toBe("done");
});
