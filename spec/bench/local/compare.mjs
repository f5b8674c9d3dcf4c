// npm run bench:local -- DATA_FOLDER OUT_FOLDER [NAME...]: each exit, and the Vercel AI SDK, on the local model.
// Run again, it continues. docs/figures.md states the method.

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { defineAgent, tool } from "finial";
import { runDataset } from "finial/dataset";
import { chatClient } from "finial/openai";
import OpenAI from "openai";
import Papa from "papaparse";
import { runPeer } from "./peer.mjs";
import { BASE_URL as baseURL, cachingFetch } from "./replies.mjs";
import { TASKS } from "./tasks.mjs";

const [data, out, ...only] = process.argv.slice(2);
// A small model that has not ended within these limits is rambling.
const LIMITS = { maxTokens: 256, steps: 4, concurrency: 4 };
const EVERY_STOP = ["end_turn_without_finish", "invalid_finish", "max_steps", "stuck"];
const SETUPS = {
  defaults: {},
  reminders: { reminders: 1 },
  "final-call": { finalCallAfter: EVERY_STOP },
  format: { exit: "format" },
};

/** A request without what the server ignores: the order of a schema's keywords, and a format's name. */
function meaningOf(body) {
  const { messages, tools, max_tokens, response_format } = JSON.parse(body);
  const { type, properties, required, additionalProperties } = response_format?.json_schema.schema ?? {};
  return JSON.stringify([messages, tools, max_tokens, type, properties, required, additionalProperties]);
}

const read = (name) => readFileSync(join(data, name), "utf8").trim();
const ROWS = {
  questions: read("questions.jsonl")
    .split("\n")
    .slice(0, 100)
    .map((line) => JSON.parse(line)),
  tickets: Papa.parse(read("tickets.csv"), { header: true }).data.slice(0, 30),
};

// The temperature is 0, so an equal request is answered from disk.
const cachedFetch = cachingFetch(join(out, "replies"), meaningOf);
const client = chatClient(new OpenAI({ baseURL, apiKey: "none", fetch: cachedFetch, timeout: 3_600_000 }));
const table = {};
for (const [name, task] of Object.entries(TASKS)) {
  const fileOf = (setup) => join(out, `${name}-${setup}.jsonl`);
  for (const setup of [...Object.keys(SETUPS), "ai-sdk"]) {
    if ((setup === "format" && task.tools.length > 0) || (only.length > 0 && !only.includes(`${name}-${setup}`)))
      continue;
    if (setup === "ai-sdk") await runPeer(task, ROWS[name], fileOf(setup), { baseURL, fetch: cachedFetch, ...LIMITS });
    else {
      const { system, finish, tools, prompt } = task;
      const { maxTokens, steps, concurrency } = LIMITS;
      const limited = { maxTokens, maxTokensCeiling: maxTokens, limits: { steps } };
      const agent = defineAgent({
        model: "local",
        client,
        system,
        finish,
        tools: tools.map(tool),
        ...limited,
        ...SETUPS[setup],
      });
      await runDataset(agent, ROWS[name], { out: fileOf(setup), prompt, concurrency });
    }
    const against = existsSync(fileOf("defaults")) && setup !== "defaults" ? ["--against", fileOf("defaults")] : [];
    const args = [
      "dist/command/main.js",
      "report",
      fileOf(setup),
      "--json",
      ...(task.score ? ["--score", task.score] : []),
      ...against,
    ];
    const { runs, withPayload, stops, steps, usage, score, comparison } = JSON.parse(
      execFileSync(process.execPath, args),
    );
    table[`${name}, ${setup}`] = {
      valid: `${withPayload}/${runs}`,
      right: score?.right ?? "",
      "against defaults": comparison?.interval?.map((end) => Math.round(end * 100)).join(" to ") ?? "",
      requests: Object.entries(steps.counts).reduce((sum, [count, times]) => sum + count * times, 0),
      "tokens in": usage.inputTokens + usage.cacheReadTokens,
      "tokens out": usage.outputTokens,
      stops: JSON.stringify(stops),
    };
  }
}
console.table(table);
