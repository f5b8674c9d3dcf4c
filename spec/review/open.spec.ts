// A review from code, and what it makes of the people who answer.

import { readFileSync } from "node:fs";
import { defineAgent } from "finial";
import { openReview, readResults } from "finial/dataset";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { finial } from "../support/files.ts";
import { agentFor } from "./agent.mjs";
import { answer, INVOICE, job, tickets, toLines, truthOf } from "./review.ts";

async function open(lines, options = {}) {
  const files = job(lines);
  const review = await openReview(files.results, { agent: agentFor("intent"), ...options });
  onTestFinished(() => review.close());
  return { ...files, review };
}

const truly = ({ id }) => ({ intent: truthOf(id) });

/** Decides whole rounds for as long as the state is one of `states`. */
async function work(review, states, reviewer, payloadOf = truly) {
  while (states.includes(review.status().state))
    await review.decide(review.waiting().map((row) => ({ id: row.id, payload: payloadOf(row), reviewer })));
}

describe("openReview", () => {
  test("never rounds the agent's accuracy up to 100% once it has made a mistake", async () => {
    const { review } = await open(tickets(2100, 2100), { measure: true, sample: 2100 });
    await work(review, ["sample"], "Ann");
    expect(review.statement()).toMatch(/^The agent alone is right on >99.9% of these 2,100 rows/);
  });

  test("states no accuracy for the rows on which people were unsure", async () => {
    const { review } = await open(tickets(120), { measure: true, sample: 120 });
    const isWrong = (id) => id.slice(1) % 6 === 0;
    const answer = (row) => (isWrong(row.id) ? { unsure: true } : { payload: { intent: truthOf(row.id), reason: "" } });
    await review.decide(review.waiting().map((row) => ({ id: row.id, ...answer(row) })));
    expect(review.statement()).toMatch(/^About 20 of these 120 rows are undecided.*of the others/);
  });

  test("is the review of the command, and gives each row's final answer", async () => {
    const { review, waiting, giveBack, labels, results } = await open(tickets(300));
    const [first] = review.waiting();
    expect(first).toEqual({ id: first.id, row: { id: first.id, text: expect.any(String) }, dispute: [] });
    await giveBack((await waiting()).map(answer));
    expect(review.status().decided).toBe(35);

    await work(review, ["doubtful", "sample"], "Ann");
    const { stdout, rows } = await labels();
    expect(stdout).toBe(`${review.statement()}\n`);
    const final = [...review.labels()];
    expect(final.map(({ id, payload, source }) => [id, payload.intent, source])).toEqual(
      rows.map((row) => [row.id, row["payload.intent"], row.source]),
    );
    const read = [];
    for await (const { id, payload, source } of readResults(results, { agent: agentFor("intent") }))
      read.push({ id, payload, source });
    expect(read).toEqual(final);
    const corrected = rows.find((row) => row.reviewer === "Ann" && row["model.intent"] !== row["payload.intent"]);
    expect(corrected).toMatchObject({ source: "person", "payload.intent": truthOf(corrected.id) });
  });

  test.each([
    [{ id: "T999", payload: { intent: "refund" } }, /no id "T999"/],
    [{ id: "T1", payload: { intent: "refnud" } }, /"refnud" is none of the values/],
    [{ id: "T1", payload: "refund" }, /payload.intent: Choose a value/],
    [{ id: "T1" }, /payload.intent: Choose a value/],
  ])("refuses the decision %j, and stores none of its batch", async (decision, message) => {
    const { review, decisions } = await open(tickets(100));
    const before = readFileSync(decisions, "utf8");
    await expect(review.decide([{ id: "T2", payload: { intent: "other" } }, decision])).rejects.toMatchObject({
      code: "invalid_input",
      message: expect.stringMatching(message),
    });
    expect(readFileSync(decisions, "utf8")).toBe(before);
  });

  test("learns from decisions where the next mistakes are", async () => {
    const lines = tickets(900, 1000).map(({ run: { confidence, ...run }, ...one }) => ({ ...one, run }));
    const isMistaken = (id) => truthOf(id) === "other";
    const { review } = await open(lines);
    const shareMistaken = (rows) => rows.filter(({ id }) => isMistaken(id)).length / rows.length;
    const first = review.waiting().slice(0, 15);
    await review.decide(first.map(({ id }) => ({ id, payload: { intent: isMistaken(id) ? "refund" : truthOf(id) } })));
    expect(shareMistaken(first)).toBeLessThan(0.6);
    expect(shareMistaken(review.waiting().slice(0, 20))).toBeGreaterThan(0.9);
  });

  test("lets a reviewer change their mind, and makes a dispute of another's answer", async () => {
    const { review } = await open(tickets(100));
    for (const intent of ["other", "delivery"])
      await review.decide([{ id: "T1", payload: { intent }, reviewer: "Ann" }]);
    expect(review.status().decided).toBe(1);
    await review.decide([{ id: "T1", payload: { intent: "refund" }, reviewer: "Bob" }]);
    expect(review.waiting().find(({ id }) => id === "T1").dispute).toEqual([
      { reviewer: "Ann", payload: { intent: "delivery" } },
      { reviewer: "Bob", payload: { intent: "refund" } },
    ]);
  });

  test("does not let an answer settle a dispute that arose after its row was given out", async () => {
    const { review } = await open(tickets(100));
    const [{ id }] = review.waiting();
    const say = (reviewer, intent) => review.decide([{ id, payload: { intent }, reviewer }]);
    await say("Ann", "other");
    await say("Bob", "refund");
    await say("Bob", "refund");
    await say("Cy", "delivery");
    expect(review.waiting().find((row) => row.id === id).dispute).toHaveLength(3);
    await say("Bob", "refund");
    expect(review.status().decided).toBe(1);
  });

  test("refuses answers from a choice of labels that another process has since added to", async () => {
    const { review, results, logged } = await open(tickets(100));
    const later = await openReview(results, { agent: agentFor("moreIntents") });
    onTestFinished(() => later.close());
    await expect(review.decide([{ id: "T2", payload: { intent: "other" } }])).rejects.toThrow("gained a value");
    await later.decide([{ id: "T2", payload: { intent: "fraud" } }]);
    expect(logged("decision")).toHaveLength(1);
  });

  test.each([
    ["a list of labels", z.array(z.enum(["a", "b"])), ["a", "b"], ["b", "a"], 1],
    ["a list of items", z.array(z.object({ n: z.number() })), [{ n: 1 }, { n: 2 }], [{ n: 2 }, { n: 1 }], 1],
    ["a tuple", z.tuple([z.number(), z.number()]), [1, 2], [2, 1], 0],
  ])("knows whether the order of %s matters", async (_, field, models, peoples, accuracy) => {
    const agent = defineAgent({ model: "claude-haiku-5-5", finish: z.object({ field }) });
    const { review, results } = await open(toLines(Array(5).fill({ field: models })), { agent });
    await work(review, ["doubtful", "sample"], "Ann", () => ({ field: peoples }));
    expect(JSON.parse((await finial(["report", results, "--json"])).stdout).gold.accuracy).toBe(accuracy);
  });
});

describe("rows that are asked twice", () => {
  test("are about one in twenty, and go to another reviewer where there is one", async () => {
    const { review, logged } = await open(tickets(600, 4));
    for (let turn = 0; review.status().state !== "done"; turn++) {
      const reviewer = ["Ann", "Bob"][turn % 2];
      const [row] = review.waiting(reviewer);
      await review.decide([{ id: row.id, payload: truly(row), reviewer }]);
    }
    const decisions = logged("decision");
    const repeats = decisions.filter(({ isRepeat }) => isRepeat);
    expect(repeats.length / decisions.length).toBeGreaterThan(0.04);
    expect(repeats.length / decisions.length).toBeLessThan(0.1);
    const byAnother = repeats.filter(
      ({ id, reviewer }) => decisions.find((one) => one.id === id).reviewer !== reviewer,
    );
    expect(byAnother.length).toBeGreaterThanOrEqual(repeats.length - 1);
    expect(review.statement()).toContain(`agreed on ${repeats.length} of ${repeats.length} rows asked twice`);
  });

  test("show a reviewer who confirms without reading, whose rows can then be decided again", async () => {
    const lines = toLines(Array.from({ length: 400 }, (_, n) => ({ ...INVOICE, vendor: `V${n}`, total: n % 4 })));
    const { waiting, giveBack, call, labels, logged } = job(lines, "invoice");
    const carefully = (row) => ({ ...row, "payload.total": Math.max(row["payload.total"], 1), reviewed: "ok" });
    const round = async (reviewer, fill) => giveBack((await waiting()).map((row) => ({ ...fill(row), reviewer })));
    await call();
    while (logged("cut").length === 0) await round("Ann", carefully);
    const { decided } = await call();

    const skimmed = await round("Bob Lee", (row) => ({ ...row, reviewed: "ok" }));
    expect(skimmed).toMatchObject({ accuracy: 0, stderr: expect.stringContaining("--drop-reviewer 'Bob Lee'") });
    expect((await labels()).stdout).toMatch(/^No accuracy is promised, because "Bob Lee" confirmed/);
    expect(await call("--drop-reviewer", "Cy")).toMatchObject({ code: 2, stderr: expect.stringContaining("bob lee") });
    const dropped = await call("--drop-reviewer", "bob lee");
    expect(dropped).toMatchObject({ decided, stderr: expect.stringContaining("because the reviewer was dropped") });

    while ((await round("Ann", carefully)).state !== "done");
    const { stdout, rows } = await labels();
    expect(stdout).toMatch(/^At least 95%/);
    expect(rows.filter((row) => row["payload.total"] === 0).length).toBeLessThanOrEqual(20);
  });

  test.each([
    [["Ann", "Bob"], ["Bob"]],
    [
      ["Ann", "Bob", "Cy"],
      ["Ann", "Bob", "Cy"],
    ],
  ])("withhold the promise if %j share out each round, and %j do not read the last", async (team, skimmers) => {
    const lines = tickets(600, 4).map((one) => ({ ...one, run: { ...one.run, confidence: undefined } }));
    const { review, logged } = await open(lines);
    while (review.status().state !== "done") {
      const isLast = logged("cut").length > 0;
      const decisions = review.waiting().map((row, at, all) => {
        const reviewer = team[Math.floor((at * team.length) / all.length)];
        const skims = isLast && skimmers.includes(reviewer) && row.dispute.length === 0;
        return { id: row.id, reviewer, payload: skims ? lines[row.id.slice(1)].run.payload : truly(row) };
      });
      await review.decide(decisions);
    }
    expect(skimmers).toContain(/--drop-reviewer (\w+)/.exec(review.statement())?.[1]);
  });

  test.each([
    ["guesses", (_, turn) => truthOf(`T${turn >> 1}`)],
    ["gives the model's answer", (line) => line.run.payload.intent],
  ])("name the reviewer who %s, and not their careful colleague", async (_, intentOf) => {
    const lines = tickets(900, 2);
    const { review } = await open(lines);
    for (let turn = 0; !review.statement().includes("--drop-reviewer") && review.status().state !== "done"; turn++) {
      const reviewer = ["Ann", "Bob"][turn % 2];
      const answerTo = ({ id }, at) => (reviewer === "Ann" ? truthOf(id) : intentOf(lines[id.slice(1)], turn + at));
      const rows = review.waiting(reviewer).slice(0, 10);
      await review.decide(rows.map((row, at) => ({ id: row.id, payload: { intent: answerTo(row, at) }, reviewer })));
    }
    expect(review.statement()).toContain("--drop-reviewer Bob");
  });

  test("show reviewers who often slip, and the statement says what to expect", async () => {
    const { review } = await open(tickets(1500, 4));
    let answers = 0;
    const slipping = ({ id }) => ({ intent: truthOf(++answers % 9 === 0 ? `T${Number(id.slice(1)) + 1}` : id) });
    await work(review, ["doubtful", "sample"], "Ann", slipping);
    const truth = [...review.labels()].filter(({ id, payload }) => payload.intent === truthOf(id)).length / 15;
    const expected = Number(/In truth, expect about (\d+)%/.exec(review.statement())[1]);
    expect(Math.abs(expected - truth)).toBeLessThan(5);
  });
});
