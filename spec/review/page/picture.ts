// Redraws docs/review.png from made-up tickets: npx jiti spec/review/page/picture.ts

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { defineAgent } from "finial";
import { runDataset } from "finial/dataset";
import { scriptedClient } from "finial/testing";
import { launchBrowser } from "../../support/browser.ts";
import { finish } from "./intents.mjs";

const text = "I sent my landlord the rent on Friday. It has left my account, but she says that nothing has arrived.";
const rows = Array.from({ length: 3000 }, (_, at) => ({ id: `T-${at + 1}`, account: at, text }));
const client = scriptedClient(() => ({ call: "finish", input: { why: "", intent: "transfer_pending" } }));
const folder = mkdtempSync(join(tmpdir(), "finial-"));
const out = join(folder, "results.jsonl");
await runDataset(defineAgent({ model: "claude-haiku-5-5", client, finish }), rows, { out, prompt: "{text}" });

const flags = ["--agent", "spec/review/page/intents.mjs", "--by", "intent"];
const server = spawn(process.execPath, ["dist/command/main.js", "review", out, ...flags]);
const [printed] = await once(server.stdout, "data");
const browser = await launchBrowser();
const page = await browser.newPage({ viewport: { width: 1200, height: 540 } });
await page.goto(/http\S+/.exec(printed)[0]);
await page.getByLabel("Your name").fill("Ada");
await page.keyboard.press("Enter");
for (let answers = 0; answers < 160; answers++) {
  const form = await page.locator(".answer").elementHandle();
  await page.getByRole("combobox").fill("transfer_pending");
  await page.keyboard.press("Enter");
  await page.waitForFunction((node) => !node.isConnected, form);
}
await page.getByRole("combobox").fill("pend");
await page.keyboard.press("ArrowUp");
await page.screenshot({ path: "docs/review.png" });
await browser.close();
server.kill();
rmSync(folder, { recursive: true });
