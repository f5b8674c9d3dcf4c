// npm run bench:dataset: `finial run`, `report`, `export` and `runDataset` on 10,000 and on 100,000 three-step rows.
// With `-- --readers`, it runs one row and repeats that line, and so measures only the commands that read results.

import assert from "node:assert";
import { spawnSync } from "node:child_process";
import {
  copyFileSync,
  createReadStream,
  createWriteStream,
  mkdtempSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream/promises";

const AGENT = "spec/bench/three-steps.mjs";
const MAX_RATIO = 2.5;
const MAX_MEGABYTES = 500;
/** The commands that are held to those bounds, and how many files each reads. */
const FILES_READ = { "report --against": 2, "report --judged": 2, "export to CSV": 1, "review --corrections": 2 };
const PRINT_USAGE =
  'data:text/javascript,process.on("exit", () => console.error(JSON.stringify(process.resourceUsage())))';

const finial = (...args) => node("dist/command/main.js", ...args);

function node(...args) {
  const since = performance.now();
  const { status, stdout, stderr } = spawnSync(process.execPath, ["--import", PRINT_USAGE, ...args], {
    encoding: "utf8",
  });
  assert.equal(status, 0, stderr);
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(stderr.trim().split("\n").at(-1));
  return {
    stdout,
    stderr,
    seconds: (performance.now() - since) / 1000,
    cpuSeconds: (userCPUTime + systemCPUTime) / 1e6,
    megabytes: maxRSS / 1024,
  };
}

const toRow = (at) => ({ id: `ticket-${at}`, text: `Where is my order ${at}?` });

/** Writes an input, and gives the arguments that run it. */
function toRunArguments(rows, out) {
  const lines = Array.from({ length: rows }, (_, at) => `${Object.values(toRow(at))}\n`);
  writeFileSync(`${out}.input.csv`, `id,text\n${lines.join("")}`);
  return ["run", AGENT, `${out}.input.csv`, "--prompt", "{text}", "--out", out];
}

function measureRuns(rows, out) {
  const run = toRunArguments(rows, out);
  return {
    run: finial(...run),
    "run again": finial(...run),
    runDataset: node("spec/bench/from-code.mjs", rows, `${out}.2`),
  };
}

async function repeatOneRun(rows, out) {
  finial(...toRunArguments(1, `${out}.one`));
  const line = JSON.parse(readFileSync(`${out}.one`, "utf8"));
  await writeLines(out, function* () {
    for (let at = 0; at < rows; at++)
      yield { ...line, id: toRow(at).id, position: at + 1, row: toRow(at), run: { ...line.run, id: `run-${at}` } };
  });
  copyFileSync(out, `${out}.2`);
  return {};
}

function writeLines(path, makeLines) {
  return pipeline(async function* () {
    for await (const line of makeLines()) yield `${JSON.stringify(line)}\n`;
  }, createWriteStream(path));
}

/** A judge's line holds the judged line as its row. This judge finds every tenth row wrong. */
function writeJudged(out, path) {
  return writeLines(path, async function* () {
    for await (const text of createInterface({ input: createReadStream(out) })) {
      const row = JSON.parse(text);
      const payload = { isRight: row.position % 10 !== 0 };
      yield { id: row.id, attempt: 1, row, run: { ...row.run, payload, payloadInput: payload } };
    }
  });
}

/** The worst case: every row goes to people, and they edit every one. */
function writeCorrections(out, path) {
  finial("review", out, "--agent", AGENT, "--overall-accuracy", "0.9999999", "--out", path);
  writeFileSync(path, readFileSync(path, "utf8").replaceAll(",resolved,", ",needs_human,"));
}

async function measureReaders(rows, out) {
  const [judged, reviewed] = [`${out}.judged`, `${out}.review.csv`];
  await writeJudged(out, judged);
  writeCorrections(out, reviewed);
  const measured = {
    report: finial("report", out, "--json"),
    "report --html": finial("report", out, "--json", "--html", `${out}.html`),
    "report --against": finial("report", out, "--json", "--against", `${out}.2`),
    "report --judged": finial("report", out, "--json", "--judged", judged),
    "export to CSV": finial("export", out, "--out", `${out}.csv`),
    "review --corrections": finial("review", out, "--corrections", reviewed),
  };
  const { stops, steps } = JSON.parse(measured.report.stdout);
  assert.deepEqual([stops, steps.counts], [{ finish: rows }, { 3: rows }]);
  assert.equal(JSON.parse(measured["report --against"].stdout).comparison.rows, rows);
  assert.equal(JSON.parse(measured["report --judged"].stdout).score.mean, 0.9);
  assert(measured["review --corrections"].stderr.includes(`${rows.toLocaleString("en-US")} rows edited`));
  return measured;
}

/** The ratios are of CPU time, which other work on the machine changes less than it does the clock. */
function print(rows, measured) {
  for (const [name, { seconds, cpuSeconds, megabytes }] of Object.entries(measured)) {
    console.log(
      `${rows} rows, ${name}: ${seconds.toFixed(1)} s, ${cpuSeconds.toFixed(1)} s of CPU, peak ${Math.round(megabytes)} MB`,
    );
  }
  for (const [name, files] of Object.entries(FILES_READ)) {
    const ratio = measured[name].cpuSeconds / files / measured.report.cpuSeconds;
    console.log(`${rows} rows, ${name}: ${ratio.toFixed(2)} times the CPU time of report, for each file read`);
    if (ratio > MAX_RATIO || measured[name].megabytes > MAX_MEGABYTES) {
      console.error(`${name} is past its bound of ${MAX_RATIO} times and ${MAX_MEGABYTES} MB.`);
      process.exitCode = 1;
    }
  }
}

const makeResults = process.argv.includes("--readers") ? repeatOneRun : measureRuns;
const folder = mkdtempSync(join(tmpdir(), "finial-"));
const times = [];
try {
  for (const rows of [10_000, 100_000]) {
    const out = join(folder, `${rows}.jsonl`);
    const measured = { ...(await makeResults(rows, out)), ...(await measureReaders(rows, out)) };
    print(rows, measured);
    if (measured.run) times.push(measured.run.seconds);
  }
  if (times.length > 0) console.log(`Ten times the rows took ${(times[1] / times[0]).toFixed(1)} times as long.`);
} finally {
  rmSync(folder, { recursive: true });
}
