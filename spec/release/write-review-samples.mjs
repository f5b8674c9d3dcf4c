// node spec/release/write-review-samples.mjs RELEASE FOLDER: has a built clone of a release begin a review of the practice
// job, and keeps its files as they are in each stage.

import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const [release, folder] = process.argv.slice(2).map((path) => resolve(path));
const cwd = mkdtempSync(join(tmpdir(), "finial-"));
const practice = (name) => join(release, "examples/practice", name);
const node = (...args) => execFileSync(process.execPath, args, { cwd, env: {}, stdio: "inherit" });
const finial = (...args) => node(join(release, "dist/command/main.js"), ...args);
const review = (...flags) => finial("review", "results.jsonl", ...flags);
const keep = (name, as) => copyFileSync(join(cwd, name), join(folder, as));

/** Has the scripted reviewer answer the rows that wait. */
function answerWaiting(name) {
  review("--out", name);
  node(practice("reviewer.mjs"), name);
  return readFileSync(join(cwd, name), "utf8").trim().split("\n").map(JSON.parse);
}

function handIn(name, rows, reviewer) {
  writeFileSync(join(cwd, name), rows.map((row) => `${JSON.stringify({ ...row, reviewer })}\n`).join(""));
  review("--corrections", name);
}

/** Ann decides some of the rows and is unsure of one. Bob agrees with her on one, and disagrees on another. */
function begin(stage, rows, count) {
  const other = rows[0]["payload.intent"] === "other" ? "refund" : "other";
  handIn(`${stage}-ann.jsonl`, [...rows.slice(0, count), { ...rows[count], reviewed: "unsure" }], "Ann");
  handIn(`${stage}-bob.jsonl`, [{ ...rows[0], "payload.intent": other }, rows[1]], "Bob");
  keep("results.decisions.jsonl", `${stage}.decisions.jsonl`);
  for (const name of [`${stage}.csv`, `${stage}.xlsx`]) {
    review("--out", name);
    keep(name, name);
  }
}

mkdirSync(folder, { recursive: true });
const agent = `export { default } from ${JSON.stringify(practice("agent.mjs"))};`;
writeFileSync(join(cwd, "agent.mjs"), agent);
const tickets = readFileSync(practice("tickets.csv"), "utf8").split("\n").slice(0, 201);
writeFileSync(join(cwd, "tickets.csv"), tickets.join("\n"));
finial("run", "agent.mjs", "tickets.csv", "--prompt", "{text}", "--out", "results.jsonl");
keep("results.jsonl", "results.jsonl");

finial("export", "results.jsonl", "--below", "2", "--agent", "agent.mjs", "--out", "below.csv");
keep("below.csv", "below.csv");

review("--agent", "agent.mjs", "--json");
begin("sample", answerWaiting("first.jsonl"), 20);
handIn("rest.jsonl", answerWaiting("second.jsonl"), "Ann");
begin("doubtful", answerWaiting("third.jsonl"), 3);
rmSync(cwd, { recursive: true });
