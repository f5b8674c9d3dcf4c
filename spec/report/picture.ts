// Redraws docs/report.png from 1,000 scripted runs: npx jiti spec/report/picture.ts

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { runDataset } from "finial/dataset";
import { scriptedClient } from "finial/testing";
import { defineRouter } from "../../examples/router.ts";
import { launchBrowser } from "../support/browser.ts";

const lookup = (id) => ({ call: "lookup_order", input: { id } });
const finish = (status, answer) => ({ call: "finish", input: { status, answer } });
const kinds = [
  [4, "The lamp is broken.", [finish("escalate", "A broken lamp."), finish("needs_human", "A broken lamp.")]],
  [52, "Where is order A1?", [lookup("A1"), finish("resolved", "It arrives on Friday.")]],
  [18, "Where are A1 and B2?", [lookup("A1"), lookup("B2"), finish("resolved", "One is on its way.")]],
  [11, "Has Z9 shipped?", [lookup("Z9"), lookup("A1"), lookup("B2"), finish("needs_human", "Z9 is unknown.")]],
  [7, "Deliver to the Moon.", [finish("impossible", "We deliver on Earth only.")]],
  [7, "Hello?", ["Hello! How can I help?"]],
  [1, "List everything.", [{ content: ["1. Kettles"], stop_reason: "max_tokens" }]],
];
const hundred = kinds.flatMap(([count, text]) => Array(count).fill(text));
const goldOf = (text) => (/broken|Z9|B2/.test(text) ? "needs_human" : /Moon/.test(text) ? "impossible" : "resolved");
const rows = Array.from({ length: 1000 }, (_, at) => {
  const text = hundred[(at * 37 + 60) % 100];
  return { id: `T-${at + 1}`, text, label: goldOf(text) };
});
const client = scriptedClient(
  ({ messages }) => kinds.find(([, text]) => text === messages[0].content[0].text)[2][(messages.length - 1) / 2],
);

const folder = mkdtempSync(join(tmpdir(), "finial-"));
const [out, html] = [join(folder, "results.jsonl"), join(folder, "report.html")];
await runDataset(defineRouter({ client }), rows, { out, prompt: "{text}", concurrency: 1 });
execFileSync(process.execPath, ["dist/command/main.js", "report", out, "--gold", "label", "--html", html], {
  stdio: "inherit",
});
const browser = await launchBrowser();
const page = await browser.newPage({ viewport: { width: 1100, height: 2080 } });
await page.goto(`file://${html}`);
await page.locator("summary").first().click();
await page.evaluate(() => scrollTo(0, 0));
await page.screenshot({ path: "docs/report.png" });
await browser.close();
rmSync(folder, { recursive: true });
