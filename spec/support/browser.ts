import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

/** The machine's own Chromium, or the one that CHROMIUM names. */
export function launchBrowser() {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-background-networking"] });
}
