// Drives the review page as a person would, with real pauses.

import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import { intentOf } from "./jobs.ts";

/** As long as it takes to read a short row. A press that comes sooner is taken for a second one. */
export const read = () => sleep(400);

/** Opens the page as Ada. The test fails if the script throws, or if the page asks another server for anything. */
export async function open(browser, url, options) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  const troubles = [];
  context.on("weberror", (error) => troubles.push(error.error()));
  context.on("request", (sent) => /^http:\/\/(?!127\.0\.0\.1:)|^https:/.test(sent.url()) && troubles.push(sent.url()));
  context.setDefaultTimeout(10_000);
  onTestFinished(async () => {
    await context.close();
    expect(troubles).toEqual([]);
  });
  const page = await context.newPage();
  await page.goto(url);
  await page.getByLabel("Your name").fill("Ada");
  await page.keyboard.press("Enter");
  await page.locator(".source").waitFor();
  return page;
}

export async function openTab(page) {
  const other = await page.context().newPage();
  await other.goto(page.url());
  await other.locator(".source").waitFor();
  return other;
}

export async function reload(page) {
  await page.reload();
  await page.locator(".source").waitFor();
}

export const idOn = (page) => page.locator(".source h2 bdi").innerText();
export const noticeOn = (page) => page.locator(".notice").innerText();
export const fieldOn = (page, name) => page.locator(`[name="${name}"]`);

/** Does something, and waits until the form has made way for the next screen. */
export async function leadsOn(page, act) {
  const form = await page.locator(".answer, .card").elementHandle();
  await act();
  await page.waitForFunction((node) => !node.isConnected, form);
}

/** Reads the row, and presses a key that leads to another. */
export async function advance(page, key = "Enter") {
  await read();
  await leadsOn(page, () => page.keyboard.press(key));
}

/** Types the start of each word of a label, by default the right one, and saves it. */
export async function label(page, intent) {
  const id = await idOn(page);
  await page.keyboard.type((intent ?? intentOf(id)).replace(/([a-z]{1,3})[a-z]*_?/g, "$1 "));
  await leadsOn(page, () => page.keyboard.press("Enter"));
  return id;
}

export async function openFromHistory(page, search) {
  await page.keyboard.press("Control+h");
  await page.getByLabel("Search your decisions").fill(search);
  await leadsOn(page, () => page.keyboard.press("Enter"));
}
