// How much work a review takes on recorded answers, and how often its promise fails. DRAWS=500 gives the published figures.

import { readFileSync } from "node:fs";
import { agreementWith, chooseThreshold, defineAgent } from "finial";
import { runDataset } from "finial/dataset";
import { scriptedClient } from "finial/testing";
import Papa from "papaparse";
import { expect, test } from "vitest";
import { z } from "zod";
import { afterSample, confirming, isRight, mean, seeded, simulate, slipping, toResults } from "../review/simulate.ts";
import { finial, inRepository, linesOf, scratch } from "../support/files.ts";
import { toJsonLines } from "../support/results.ts";
import { dataFile, rowsOf } from "./rows";

const DRAWS = Number(process.env.DRAWS ?? 20);
const LONG = { timeout: 3_600_000 };

const read = (name) => Papa.parse(readFileSync(dataFile(name), "utf8"), { header: true, skipEmptyLines: true }).data;
const percent = (share) => `${(share * 100).toFixed(1)}%`;
const labelsIn = (rows) => [...new Set(rows.flatMap(({ label, answer }) => [label, answer]))];

const shareOf = (draws, test) => mean(draws.map((draw) => Number(test(draw))));
/** What a rate of 5% can come to by chance. */
const atMostFivePercent = (draws) => 0.05 + 3 * Math.sqrt((0.05 * 0.95) / draws);
/** The page is slow to simulate, since it orders the rows again after every few decisions. */
const ON_THE_PAGE = { batch: 5, draws: Math.ceil(DRAWS / 5) };

function mended(rows) {
  const random = seeded(1);
  return rows.map((row) => (random() < 0.85 ? { ...row, answer: row.label } : row));
}

/** With the true labels as the reviewers. Every answer counts as work, also on a row that is asked twice. */
async function measure(name, lines, options) {
  const draws = await simulate(lines, { draws: DRAWS, ...options });
  const [work, missed] = [mean(draws.map(({ answers }) => answers)), shareOf(draws, ({ right }) => right < 0.95)];
  const sheets = Math.max(...draws.map(({ rounds }) => rounds));
  const where = options?.batch ? "on the page" : `in at most ${sheets} sheets`;
  console.log(`${name}: ${percent(work)} ${where}, and ${percent(missed)} of ${draws.length} files miss 95%`);
  expect(missed).toBeLessThanOrEqual(atMostFivePercent(draws.length));
  for (const { statement } of draws)
    expect(statement).toMatch(/^At least 95% .*\n.*\n.* agreed on (\d+) of \1 rows.*$/);
  return { work, sheets, draws };
}

test(
  "answers.csv takes at most 42% on the page, and 44% in seven sheets, whose reports cover the truth",
  LONG,
  async () => {
    const rows = read("answers.csv");
    // One review's work varies by a few points, so its mean needs ten of them.
    const page = await measure("answers.csv", toResults(rows), {
      ...ON_THE_PAGE,
      draws: Math.max(ON_THE_PAGE.draws, 10),
    });
    expect(page.work).toBeLessThanOrEqual(0.42);
    const { work, sheets, draws } = await measure("answers.csv", toResults(rows), { hasReport: true });
    expect([work <= 0.44, sheets <= 7]).toEqual([true, true]);
    checkReports("answers.csv", rows, draws);
  },
);

function checkReports(name, rows, draws) {
  const covers = ([low, high], share) => low <= share + 1e-9 && share - 1e-9 <= high;
  const truth = shareOf(rows, ({ label, answer }) => label === answer);
  const shares = new Map(labelsIn(rows).map((label) => [label, shareOf(rows, (row) => row.label === label)]));
  const ofAccuracy = shareOf(draws, ({ gold }) => covers(gold.interval, truth));
  const intervals = draws.flatMap(({ gold }) => Object.entries(gold.shares));
  const ofShares = shareOf(intervals, ([label, { interval }]) => covers(interval, shares.get(label)));
  const estimate = mean(draws.map(({ gold }) => gold.accuracy));
  console.log(
    `${name}: the report says ${percent(estimate)} for ${percent(truth)}. Its intervals cover the accuracy in ${percent(ofAccuracy)}, and a label's share in ${percent(ofShares)}`,
  );
  expect(1 - Math.min(ofAccuracy, ofShares)).toBeLessThanOrEqual(atMostFivePercent(draws.length));
}

test("a file that is 97% right takes at most two points more than the 12.7% of a fixed order", LONG, async () => {
  const rows = mended(read("answers.csv"));
  const page = await measure("answers.csv, mended", toResults(rows), ON_THE_PAGE);
  const sheets = await measure("answers.csv, mended", toResults(rows), { hasReport: true });
  expect(Math.max(page.work, sheets.work)).toBeLessThanOrEqual(0.147);
  checkReports("answers.csv, mended", rows, sheets.draws);
});

test("the other sets", LONG, async () => {
  const votes = rowsOf("votes.jsonl").map(({ id, gold, samples }) => {
    const five = samples.slice(0, 5).map(String);
    const countOf = (answer) => five.filter((other) => other === answer).length;
    const [answer] = five.toSorted((a, b) => countOf(b) - countOf(a));
    return { id, label: gold, answer, confidence: countOf(answer) / 5 };
  });
  for (const [name, rows] of [
    ["answers-dev.csv", read("answers-dev.csv")],
    ["votes.jsonl", votes],
  ]) {
    await measure(name, toResults(rows), ON_THE_PAGE);
    await measure(name, toResults(rows));
  }
});

test("the promise holds with a reversed order, repeated texts, a second plan and a new label", LONG, async () => {
  const rows = read("answers-dev.csv");
  const lines = toResults(rows);
  // Without texts, the confidence makes the order, and it is highest where the model is wrong.
  const reversed = rows.map(({ id, label, answer }) => ({ id, label, answer, confidence: Number(label !== answer) }));
  await measure("reversed", toResults(reversed));

  const repeated = rows
    .slice(0, 400)
    .flatMap((row, at) => Array.from({ length: 1 + (at % 4) }, (_, n) => ({ ...row, id: `${row.id}-${n}` })));
  await measure("each text up to four times", toResults(repeated));

  // The first plan's sample comes back with only the rows on which the model is right.
  const earlier = { lines, plan: { overallAccuracy: 0.94 }, only: isRight };
  checkReports(
    "a second plan",
    rows,
    (await measure("a second plan", lines, { earlier, overallAccuracy: 0.95, hasReport: true })).draws,
  );

  // Under the first schema, a tenth of the labels were all `other`.
  const added = new Set(labelsIn(rows).filter((_, at) => at % 10 === 0));
  const before = (label) => (added.has(label) ? "other" : label);
  const old = toResults(rows.map((row) => ({ ...row, label: before(row.label), answer: before(row.answer) })));
  await measure("new labels", lines, { earlier: { lines: old, plan: {} } });
});

test("reviewers who confirm without reading after an honest sample get no promise", LONG, async () => {
  for (const [name, rows] of [
    ["answers.csv", read("answers.csv")],
    ["answers-dev.csv", read("answers-dev.csv")],
  ]) {
    const draws = await simulate(toResults(rows), {
      draws: Math.ceil(DRAWS / 5),
      isShown: true,
      reviewer: afterSample(confirming),
    });
    // Where the sample leaves no row to decide, there is nothing to confirm, and the promise is an honest one.
    const tempted = draws.filter(({ hasLastRound }) => hasLastRound);
    const refused = tempted.filter(({ statement }) => /^No accuracy is promised.*--drop-reviewer Ann/s.test(statement));
    console.log(
      `${name}, confirmed unread: no promise in ${refused.length} of the ${tempted.length} draws with a last round`,
    );
    expect([refused.length, tempted.length > 0]).toEqual([tempted.length, true]);
  }
});

test.each([0.03, 0.05, 0.15])("with %d of random slips, the statement is near the truth", LONG, async (rate) => {
  const draws = await simulate(toResults(read("answers.csv")), {
    draws: Math.ceil(DRAWS / 5),
    reviewer: slipping(rate),
  });
  const numbersIn = (pattern) => draws.map(({ statement }) => pattern.exec(statement)).filter(Boolean);
  const agreement = mean(numbersIn(/agreed on (\d+) of (\d+)/).map(([, agreed, asked]) => agreed / asked));
  const expected = numbersIn(/expect about (\d+)%/).map(([, share]) => share / 100);
  const truth = mean(draws.map(({ right }) => right));
  const misled = shareOf(draws, ({ statement, right }) => right < 0.95 && !/^No accuracy|expect about/.test(statement));
  console.log(
    `${percent(rate)} slips: ${percent(mean(draws.map(({ answers }) => answers)))} of work, and ${percent(truth)} are right. Of ${draws.length} statements, which give an agreement of ${percent(agreement)}, ${expected.length} expect ${percent(mean(expected))}, ${numbersIn(/^No accuracy/).length} promise nothing, and ${percent(misled)} are plain though the file misses`,
  );
  expect(Math.abs(mean(expected) - truth)).toBeLessThan(0.02);
  expect(misled).toBeLessThanOrEqual(atMostFivePercent(draws.length));
});

test("the command does the same from end to end, with the answers replayed as the model", LONG, async () => {
  const rows = read("answers.csv");
  const byId = new Map(rows.map((row) => [row.id, row]));
  const answers = new Map(rows.map(({ text, answer }) => [JSON.stringify(text), answer]));
  const client = scriptedClient(({ messages: [{ content }] }) => ({
    call: "finish",
    input: { intent: answers.get(JSON.stringify(content[0].text ?? content)) },
  }));
  const at = scratch();
  const finish = z.object({ intent: z.enum(labelsIn(rows)) });
  const inputs = rows.map(({ id, text }) => ({ id, text }));
  await runDataset(defineAgent({ model: "claude-haiku-5-5", finish, client }), inputs, {
    out: at("all.jsonl"),
    prompt: "{text}",
  });
  const agent = at(
    "agent.mjs",
    `import { defineAgent } from ${JSON.stringify(inRepository("dist/index.js"))};
    import { z } from ${JSON.stringify(inRepository("node_modules/zod/index.js"))};
    export default defineAgent({ model: "claude-haiku-5-5", finish: z.object({ intent: z.enum(${JSON.stringify(labelsIn(rows))}) }) });`,
  );
  const outcomes = [];
  for (let seed = 0; seed < 3; seed++) {
    const results = at(`${seed}.jsonl`, readFileSync(at("all.jsonl")));
    const review = (...flags) => finial(["review", results, "--agent", agent, "--seed", String(seed), ...flags]);
    for (let round = 1; ; round++) {
      const sheet = at(`sheet-${seed}-${round}.jsonl`);
      if (JSON.parse((await review("--out", sheet, "--json")).stdout).state === "done") break;
      const filled = linesOf(sheet).map((row) => ({
        ...row,
        "payload.intent": byId.get(row.id).label,
        reviewed: "ok",
      }));
      await review("--corrections", at(`sheet-${seed}-${round}.jsonl`, toJsonLines(filled)));
    }
    const { stdout } = await finial(["export", results, "--out", at(`labels-${seed}.jsonl`)]);
    expect(stdout).toContain("At least 95% of these 3,080 labels are right");
    const labels = linesOf(at(`labels-${seed}.jsonl`));
    outcomes.push([
      mean(labels.map(({ source }) => source === "person")),
      mean(labels.map((row) => row["payload.intent"] === byId.get(row.id).label)),
    ]);
  }
  const [decided, right] = [0, 1].map((column) => mean(outcomes.map((outcome) => outcome[column])));
  console.log(`the command: people decide ${percent(decided)}, and ${percent(right)} end up right`);
  expect(decided).toBeLessThanOrEqual(0.47);
});

test("agreementWith and chooseThreshold, from 500 labels, spare at least half of the other rows", LONG, () => {
  const rows = read("answers.csv");
  let state = 1;
  const random = () => {
    state = (state * 48_271) % 2_147_483_647;
    return state;
  };
  const draws = Array.from({ length: Math.ceil(DRAWS / 5) }, () => {
    const shuffled = rows
      .map((row) => [random(), row])
      .sort(([a], [b]) => a - b)
      .map(([, row]) => row);
    const [labelled, others] = [shuffled.slice(0, 500), shuffled.slice(500)];
    const agreement = agreementWith(labelled.map(({ text, label }) => ({ text, answer: label })));
    const score = ({ text, label, answer }) => ({ confidence: agreement(text, answer), right: label === answer });
    const { threshold } = chooseThreshold(labelled.map(score), { overallAccuracy: 0.95 });
    const kept = others.map(score).filter(({ confidence }) => confidence >= threshold);
    return {
      spared: kept.length / others.length,
      missed: kept.filter(({ right }) => !right).length > 0.05 * others.length,
    };
  });
  const [spared, missed] = ["spared", "missed"].map((key) => mean(draws.map((draw) => draw[key])));
  console.log(`a threshold spares ${percent(spared)}, and misses 95% in ${percent(missed)} of ${draws.length} draws`);
  expect(spared).toBeGreaterThanOrEqual(0.5);
});
