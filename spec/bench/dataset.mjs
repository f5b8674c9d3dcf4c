// npm run bench:dataset: `finial run`, `report`, `export` and `runDataset` on 10,000 and on 100,000 three-step rows.

import assert from "node:assert";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const MAX_RATIO = 2;
const MAX_MEGABYTES = 300;
const PRINT_PEAK = 'data:text/javascript,process.on("exit", () => console.error(process.resourceUsage().maxRSS))';

const finial = (...args) => node("dist/command/main.js", ...args);

function node(...args) {
  const since = performance.now();
  const { status, stdout, stderr } = spawnSync(process.execPath, ["--import", PRINT_PEAK, ...args], {
    encoding: "utf8",
  });
  assert.equal(status, 0, stderr);
  return {
    stdout,
    seconds: (performance.now() - since) / 1000,
    megabytes: Number(stderr.trim().split("\n").at(-1)) / 1024,
  };
}

const folder = mkdtempSync(join(tmpdir(), "finial-"));
const times = [];
try {
  for (const rows of [10_000, 100_000]) {
    const [input, out] = [join(folder, `${rows}.csv`), join(folder, `${rows}.jsonl`)];
    writeFileSync(
      input,
      `id,text\n${Array.from({ length: rows }, (_, at) => `ticket-${at},Where is my order ${at}?\n`).join("")}`,
    );
    const run = ["run", "spec/bench/three-steps.mjs", input, "--prompt", "{text}", "--out", out];
    const measured = {
      run: finial(...run),
      "run again": finial(...run),
      report: finial("report", out, "--json", "--html", `${out}.html`),
      runDataset: node("spec/bench/from-code.mjs", rows, `${out}.2`),
      "report --against": finial("report", out, "--json", "--against", `${out}.2`),
      "export to CSV": finial("export", out, "--out", `${out}.csv`),
    };
    const { stops, steps } = JSON.parse(measured.report.stdout);
    assert.deepEqual([stops, steps.counts], [{ finish: rows }, { 3: rows }]);
    for (const [name, { seconds, megabytes }] of Object.entries(measured)) {
      console.log(
        `${rows} rows, ${name}: ${seconds.toFixed(1)} s, ${Math.round(rows / seconds)} rows/s, peak ${Math.round(megabytes)} MB`,
      );
    }
    assert.equal(JSON.parse(measured["report --against"].stdout).comparison.rows, rows);
    for (const [name, files] of Object.entries({ "report --against": 2, "export to CSV": 1 })) {
      const ratio = measured[name].seconds / files / measured.report.seconds;
      console.log(`${rows} rows, ${name}: ${ratio.toFixed(2)} times the time of report, for each file read`);
      if (ratio > MAX_RATIO || measured[name].megabytes > MAX_MEGABYTES) {
        console.error(`${name} is past its bound of ${MAX_RATIO} times and ${MAX_MEGABYTES} MB.`);
        process.exitCode = 1;
      }
    }
    times.push(measured.run.seconds);
  }
  console.log(`Ten times the rows took ${(times[1] / times[0]).toFixed(1)} times as long.`);
} finally {
  rmSync(folder, { recursive: true });
}
