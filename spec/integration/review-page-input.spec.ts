// What the review page does with hasty hands: second presses, slips, undo and reloads.

import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, test } from "vitest";
import { advance, fieldOn, idOn, label, leadsOn, noticeOn, open, read, reload } from "../review/page/browser.ts";
import { asked, BY_DESK, BY_INTENT, BY_INVOICE, INVOICE, invoices, serve, tickets } from "../review/page/jobs.ts";
import { launchBrowser } from "../support/browser.ts";
import { pdfBlock, pdfOf } from "../support/documents.ts";
import { line } from "../support/results.ts";

const browser = await launchBrowser();
afterAll(() => browser.close());

async function start(lines, flags) {
  const job = await serve(lines, flags);
  const page = await open(browser, job.url);
  const button = (name) => page.getByRole("button", { name });
  const items = () => page.locator("[name^=items][name$=name]").evaluateAll((all) => all.map(({ value }) => value));
  const saved = () => job.decisions().map(({ answer }) => answer?.payload);
  return { job, page, button, items, saved, field: (name) => fieldOn(page, name) };
}

const REPLY = { status: "resolved", topics: ["billing"], isUrgent: true, answer: "Done.", evidence: [] };
const replies = (length) => Array.from({ length }, (_, at) => line(`R${at}`, { at }, REPLY, asked(`Mail ${at}.`)));

describe("a second press does nothing", () => {
  async function twice(press, gap, times = 2) {
    await read();
    // A hand does not wait until the page has handled the press before.
    await Promise.all(Array.from({ length: times }, (_, at) => sleep(at * gap).then(press)));
    await sleep(gap);
  }

  /** Clicks where the element is now, whatever comes to stand there. */
  async function clickAt(page, locator) {
    const { x, y, width, height } = await locator.boundingBox();
    return () => page.mouse.click(x + width / 2, y + height / 2);
  }

  test("of Enter, Confirm, Unsure, Remove, Add or Undo", async () => {
    const { job, page, button, items } = await start(invoices(30), BY_INVOICE);
    const key = (name) => () => page.keyboard.press(name);
    const presses = [
      [key("Enter"), 60],
      [key("Enter"), 150, 5],
      [await clickAt(page, button("Confirm")), 100],
      [key("Control+u"), 150],
      [await clickAt(page, button("Unsure")), 60],
    ];
    for (const [at, press] of presses.entries()) {
      await twice(...press);
      await expect.poll(() => job.decisions().length).toBe(at + 1);
    }
    await twice(await clickAt(page, button("Remove items 1")), 150);
    expect(await items()).toEqual(["Nut", "Washer"]);
    await twice(await clickAt(page, button("Undo")), 100);
    expect(await items()).toEqual(["Bolt", "Nut", "Washer"]);
    await button("Remove items 1").focus();
    await twice(key("Enter"), 100);
    await button("Add to items").scrollIntoViewIfNeeded();
    await twice(await clickAt(page, button("Add to items")), 100);
    expect([await items(), job.decisions().length]).toEqual([["Nut", "Washer", ""], 5]);
  });

  test("nor when the first one was slow to be answered, or came from the name's form", async () => {
    const { job, page, button } = await start(invoices(5), BY_INVOICE);
    await button("Ada").click();
    await twice(() => page.keyboard.press("Enter"), 100);
    await page.route("**/decide", (route) => sleep(350).then(() => route.continue()));
    await read();
    await leadsOn(page, () => page.keyboard.press("Enter"));
    await page.keyboard.press("Enter");
    await sleep(500);
    expect(job.decisions()).toHaveLength(1);
  });

  test("nor when the next row kept the page busy, so that the second one was handled late", async () => {
    const { job, page } = await start(invoices(5), BY_INVOICE);
    await page.evaluate(() => {
      new MutationObserver((_, observer) => {
        observer.disconnect();
        for (const end = performance.now() + 900; performance.now() < end; );
      }).observe(document.querySelector("main"), { childList: true });
    });
    await twice(() => page.keyboard.press("Enter"), 150);
    await read();
    expect(job.decisions()).toHaveLength(1);
  });

  test("of a label in a filtered list, or of its number", async () => {
    const { page, saved } = await start(tickets(30), BY_INTENT);
    await page.keyboard.type("pin f");
    await twice(await clickAt(page, page.getByText("pin_failed")), 100);
    await page.keyboard.type("pin f");
    await twice(() => page.keyboard.press("1"), 100);
    await read();
    expect(saved().map(({ intent }) => intent)).toEqual(["pin_failed", "pin_fee"]);
  });
});

describe("a blind label", () => {
  test("of a short list costs one key or one click", async () => {
    const { page, saved } = await start(replies(30), [...BY_DESK, "--by", "status"]);
    await read();
    await leadsOn(page, async () => {
      await page.keyboard.press("2");
      await sleep(100);
      await page.keyboard.press("2");
      await page.keyboard.press("Enter");
    });
    await read();
    await leadsOn(page, () => page.getByRole("option", { name: "impossible" }).click());
    await read();
    await page.keyboard.press("Enter");
    await page.getByText("Choose a value").waitFor();
    expect(saved().map(({ status }) => status)).toEqual(["needs_human", "impossible"]);
  });

  test("may be a list or null, is never taken from silence, and is named in full when it is saved", async () => {
    const { page, button, saved } = await start(replies(30), [...BY_DESK, "--by", "isUrgent,topics"]);
    const id = await idOn(page);
    await page.keyboard.type("no\nhome,del");
    await advance(page);
    expect(await noticeOn(page)).toBe(`Saved ${id} as isUrgent: false, topics: [Home, garden and tools; delivery].`);

    await read();
    await page.getByLabel("Values of topics").getByText("(none)").click();
    await button("Save").click();
    await read();
    await button("Save").click();
    await page.getByText("Choose a value").waitFor();
    await page.keyboard.type("null");
    await advance(page);
    expect(saved()).toMatchObject([
      { isUrgent: false, topics: ["Home, garden and tools", "delivery"] },
      { isUrgent: null, topics: [] },
    ]);
  });
});

test("`no` is false, and `null` or a space is null, which a tick shows and can take back", async () => {
  const { page, field, saved } = await start(invoices(30), BY_INVOICE);
  const tick = page.locator("[name=note] + label input");
  for (const [boolean, note] of [
    ["no", "null"],
    ["N", " "],
    ["none", "NULL "],
  ]) {
    expect(await tick.isChecked()).toBe(false);
    await field("isTaxed").pressSequentially(boolean);
    await field("note").fill(note);
    expect(await tick.isChecked()).toBe(true);
    await leadsOn(page, () => page.keyboard.press("Enter"));
  }
  await field("note").fill("Null");
  await tick.uncheck();
  await leadsOn(page, () => page.keyboard.press("Enter"));
  expect(saved().map(({ isTaxed, note }) => [isTaxed, note])).toEqual([
    [false, null],
    [false, null],
    [null, null],
    [true, "Null"],
  ]);
});

test("Ctrl+Z undoes a row's edits before any decision, and the edits outlast a reload and the history", async () => {
  const { job, page, button, field, items, saved } = await start(invoices(30), BY_INVOICE);
  const first = await idOn(page);
  await advance(page);
  const second = await idOn(page);
  await field("total").fill("");
  await page.keyboard.type("99");
  await button("Remove items 2").click();
  await page.keyboard.press("Control+z");
  const form = async () => [await idOn(page), await field("total").inputValue(), await items()];
  expect(await form()).toEqual([second, "99", ["Bolt", "Nut", "Washer"]]);
  await page.keyboard.press("Control+Shift+z");
  await reload(page);
  expect(await form()).toEqual([second, "99", ["Bolt", "Washer"]]);

  await button("History").click();
  await leadsOn(page, () => page.locator("dialog li button").dblclick({ delay: 30 }));
  expect(await idOn(page)).toBe(first);
  await advance(page, "Escape");
  expect(await form()).toEqual([second, "99", ["Bolt", "Washer"]]);

  for (let presses = 0; presses < 5; presses++) await page.keyboard.press("Control+z", { delay: 60 });
  expect([await form(), saved()]).toEqual([[second, "12.5", ["Bolt", "Nut", "Washer"]], [INVOICE]]);
  await advance(page, "Control+z");
  expect([await idOn(page), (await job.status()).decided]).toEqual([first, 0]);
});

test("a correction that is taken back, or marked unsure by a slip, is still in the form after a reload", async () => {
  const { page, field } = await start(invoices(30), BY_INVOICE);
  const id = await idOn(page);
  for (const [total, key] of [
    ["99", "Enter"],
    ["98", "Control+u"],
  ]) {
    await field("total").fill(total);
    await advance(page, key);
    await advance(page, "Control+z");
    await reload(page);
    expect([await idOn(page), await field("total").inputValue()]).toEqual([id, total]);
  }
});

test("an error stays with its value, says what form a number takes, and goes when the value is right", async () => {
  const { page, button, field, saved } = await start(invoices(2), BY_INVOICE);
  const invalid = () => page.locator("[aria-invalid=true]").evaluateAll((all) => all.map(({ value }) => value));
  await field("items[1].count").fill("12,50");
  await field("total").fill(" ");
  await field("due").fill("31.3.2026");
  await field("payment.last4").fill("42");
  await page.keyboard.press("Enter");
  await page.locator("[name=total][aria-invalid=true]:focus").waitFor();
  expect(await page.locator(".issue:visible").allInnerTexts()).toEqual([
    "Fill this in",
    "Write a date like 2026-03-31",
    expect.stringContaining("like 1234.50"),
    expect.stringMatching(/^This must be a string/),
  ]);
  await page.keyboard.type(".5");
  await field("due").fill("2026-03-31 ");
  await field("payment.last4").fill(" 0042");
  await button("Remove items 1").click();
  await expect.poll(invalid).toEqual(["12,50"]);
  await field("items[0].count").fill("12");
  await expect.poll(invalid).toEqual([]);
  await leadsOn(page, () => page.keyboard.press("Enter"));
  expect(saved()).toMatchObject([
    { total: 0.5, due: "2026-03-31", items: [{ name: "Nut", count: 12 }, { name: "Washer" }] },
  ]);
});

test("the keys work after a click on the text, the PDF, the columns or a button", async () => {
  const content = (text) => [{ type: "text", text }, pdfBlock(pdfOf(1))];
  const lines = tickets(30).map((one) => line(one.id, one.row, one.run.payload, asked(content(one.row.text))));
  const { page, button, saved } = await start(lines, BY_INTENT);
  const clicks = [
    () => page.locator(".text").first().dblclick(),
    () => page.locator("iframe").click(),
    () => page.getByText("All columns").click(),
    () =>
      button("History")
        .click()
        .then(() => button("Close").click()),
  ];
  for (const click of clicks) {
    await read();
    await click();
    await sleep(100);
    await label(page, "pin_fee");
  }
  await page.keyboard.type("cash fee");
  await page.locator(".text").first().click();
  await leadsOn(page, () => page.keyboard.press("Enter"));
  expect(saved().map(({ intent }) => intent)).toEqual([...clicks.map(() => "pin_fee"), "cash_fee"]);
});
