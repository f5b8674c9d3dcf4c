// npm run bench:trust -- DATA_FOLDER OUT_FOLDER: what examples, a vote and quotes do on the local model.
// Run again, it asks only for the replies that it lacks. docs/figures.md states the method.

import { mkdirSync, mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { chooseThreshold, defineAgent } from "finial";
import { readResults, runDataset } from "finial/dataset";
import { chatClient } from "finial/openai";
import MiniSearch from "minisearch";
import OpenAI from "openai";
import Papa from "papaparse";
import { z } from "zod";
import { BASE_URL, cachingFetch } from "./replies.mjs";
import { TASKS } from "./tasks.mjs";

const [data, out] = process.argv.slice(2);
// Each start makes its results anew from the stored replies. A vote that was resumed halfway would number its samples
// from one again, and so count its first reply twice.
mkdirSync(out, { recursive: true });
const results = mkdtempSync(join(out, "results-"));

const read = (name) => readFileSync(join(data, name), "utf8").trim();
const table = (name) => Papa.parse(read(name), { header: true }).data;
const percent = (count, total) => (total === 0 ? "no rows" : `${count} (${Math.round((100 * count) / total)}%)`);

/** The nth sending of a request has a reply of its own, so a vote's first sample is the reply of the run without one. */
function localClient() {
  const sent = new Map();
  const fetch = cachingFetch(
    join(out, "replies"),
    (body) => `${sent.set(body, (sent.get(body) ?? 0) + 1).get(body)} ${body}`,
  );
  // One request at a time, so that the server reads a prompt once for all its samples.
  let last = Promise.resolve();
  const inTurn = (...args) => {
    last = last.catch(() => {}).then(() => fetch(...args));
    return last;
  };
  return chatClient(new OpenAI({ baseURL: BASE_URL, apiKey: "none", fetch: inTurn, timeout: 3_600_000 }));
}

async function runAll(name, rows, prompt, options) {
  const agent = defineAgent({
    model: "local",
    client: localClient(),
    exit: "format",
    maxTokens: 256,
    maxTokensCeiling: 256,
    ...options,
  });
  const file = join(results, `${name}.jsonl`);
  await runDataset(agent, rows, { out: file, prompt, concurrency: 1 });
  const lines = [];
  for await (const line of readResults(file)) lines.push(line);
  return lines;
}

async function tickets() {
  const rows = table("tickets.csv");
  const examples = table("ticket-examples.csv");
  const index = new MiniSearch({ fields: ["text"], storeFields: ["text", "label"] });
  index.addAll(examples.map((example, id) => ({ id, ...example })));
  const nearest = ({ text }) =>
    index
      .search(text)
      .filter((example) => example.text !== text)
      .slice(0, 8);
  const withExamples = (row) =>
    [
      ...nearest(row)
        .reverse()
        .map(({ text, label }) => `Ticket: ${text}\nIntent: ${label}`),
      `Ticket: ${row.text}`,
    ].join("\n\n");
  const options = {
    system: "Name the intent of the last ticket from a bank's customer.",
    finish: z.object({ intent: z.enum([...new Set(examples.map(({ label }) => label))].sort()) }),
    params: { temperature: 0.7 },
  };
  const isRight = ({ row, run }) => run.payload?.intent === row.label;
  const accuracy = (lines) => percent(lines.filter(isRight).length, lines.length);

  const voted = await runAll("tickets-vote", rows, withExamples, { ...options, vote: { by: "intent", samples: 5 } });
  console.table({
    plain: accuracy(await runAll("tickets-plain", rows, "Ticket: {text}", options)),
    "eight examples": accuracy(await runAll("tickets-examples", rows, withExamples, options)),
    "examples and a vote": accuracy(voted),
    "the nearest example's label": percent(
      rows.filter((row) => nearest(row)[0]?.label === row.label).length,
      rows.length,
    ),
  });
  console.table(
    [1, 0.8, 0.6, 0.4, 0.2].map((confidence) => {
      const lines = voted.filter(({ run }) => run.confidence === confidence);
      return { confidence, rows: lines.length, right: accuracy(lines) };
    }),
  );
  const labelled = voted.map((line) => ({ confidence: line.run.confidence, right: isRight(line) }));
  console.log("For an overall accuracy of 0.8:", chooseThreshold(labelled, { overallAccuracy: 0.8 }));
}

async function questions() {
  const rows = read("questions.jsonl")
    .split("\n")
    .slice(0, 100)
    .map((line) => JSON.parse(line));
  const { system, prompt } = TASKS.questions;
  const answer = z.string().nullable().describe("A short phrase copied from the passage, or null if it has no answer.");
  const plain = (text) => text.toLowerCase().replace(/\s+/g, "");
  const contains = (whole, part) => plain(whole).includes(plain(part));
  const figures = {};
  for (const [name, quotes] of Object.entries({ plain: undefined, quotes: ["answer"] })) {
    const lines = await runAll(`questions-${name}`, rows, prompt, { system, finish: z.object({ answer }), quotes });
    const answered = lines.filter(({ run }) => typeof run.payload?.answer === "string");
    const sum = (count) => lines.reduce((total, { run }) => total + count(run), 0);
    figures[name] = {
      valid: lines.filter(({ run }) => run.payload).length,
      answered: answered.length,
      "not in the passage": answered.filter(({ row, run }) => !contains(row.context, run.payload.answer)).length,
      "holds a labelled answer": answered.filter(({ row, run }) =>
        row.answers.some((label) => contains(run.payload.answer, label)),
      ).length,
      "to an unanswerable question": answered.filter(({ row }) => row.impossible).length,
      requests: sum(({ steps }) => steps),
      "tokens in": sum(({ usage }) => usage.inputTokens + usage.cacheReadTokens),
      "tokens out": sum(({ usage }) => usage.outputTokens),
    };
  }
  console.table(figures);
}

await tickets();
await questions();
