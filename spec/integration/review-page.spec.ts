import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { pathToFileURL } from "node:url";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import {
  advance,
  fieldOn,
  idOn,
  label,
  leadsOn,
  noticeOn,
  open,
  openFromHistory,
  openTab,
  read,
  reload,
} from "../review/page/browser.ts";
import { options as DESK } from "../review/page/desk.mjs";
import {
  asked,
  BY_DESK,
  BY_INTENT,
  BY_INVOICE,
  INVOICE,
  intentOf,
  invoices,
  serve,
  tickets,
} from "../review/page/jobs.ts";
import { launchBrowser } from "../support/browser.ts";
import { imageBlock, paddedImage, pdfBlock, pdfOf } from "../support/documents.ts";
import { linesOf } from "../support/files.ts";
import { line, MARKUP } from "../support/results.ts";
import { finish, lookup, shop } from "../support/shop.ts";

const browser = await launchBrowser();
afterAll(() => browser.close());

const textOn = (page, selector) => page.locator(selector).innerText();

async function rename(page, name) {
  await page.getByLabel("change the name").click();
  await page.getByLabel("Your name").fill(name);
  await leadsOn(page, () => page.keyboard.press("Enter"));
  await page.locator(".source").waitFor();
}

/** Labels every row rightly. Gives the rounds that the page named, and how each row looked. */
async function labelAll(page) {
  const [rounds, looks] = [new Set(), []];
  while (await page.locator(".source").isVisible()) {
    rounds.add(await textOn(page, "[aria-current]"));
    const look = [
      await textOn(page, ".source"),
      await textOn(page, ".fields"),
      await page.getByRole("combobox").inputValue(),
    ];
    looks.push([await label(page), look]);
  }
  return { rounds: [...rounds], looks };
}

test("the keyboard alone takes a job through its rounds to the labels, and no row shows that it is a repeat", async () => {
  const job = await serve(tickets(70, 12), [...BY_INTENT, "--overall-accuracy", "0.85"]);
  const page = await open(browser, job.url);
  expect(await textOn(page, "header")).toMatch(/0 decided · at least \d+ left.*The target is 85%/s);
  expect(await textOn(page, ".answer")).toContain("What the customer wants.");
  expect([await page.getByRole("combobox").inputValue(), await page.getByRole("option").count()]).toEqual(["", 77]);
  await page.keyboard.type("zzz\n");
  await page.getByText('"zzz" is none of the values').waitFor();
  await page.keyboard.press("Escape");
  await reload(page);

  const received = [];
  page.on("response", (response) => response.request().method() === "POST" && received.push(response.text()));
  const { rounds, looks } = await labelAll(page);
  expect(rounds.slice(0, 2)).toEqual(["Doubtful rows", "Sample"]);
  const repeats = job.decisions().filter(({ isRepeat }) => isRepeat);
  expect(repeats.length).toBeGreaterThan(0);
  for (const { id } of repeats) {
    const [first, second] = looks.filter(([own]) => own === id);
    expect(second).toEqual(first);
  }
  expect((await Promise.all(received)).join()).not.toMatch(/SECRET|isRepeat/);
  expect(await textOn(page, ".card")).toMatch(/^At least 85% of these 70 labels are right.*asked twice/s);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    read().then(() => page.getByText("labels.jsonl").press("Enter")),
  ]);
  const labels = linesOf(await download.path());
  expect(labels).toHaveLength(70);
  expect(labels.filter((row) => row.source === "person" && row["payload.intent"] !== intentOf(row.id))).toEqual([]);

  await job.report("--html", job.at("report.html"));
  await page.goto(pathToFileURL(job.at("report.html")).href);
  expect(await textOn(page, ".review")).toMatch(/The review is done.*At least 85% of these 70 labels.*Method: /s);
  expect(await textOn(page, ".tiles")).toMatch(/Estimated from \d+ rows/);
  await page.locator("summary").first().click();
  expect(await textOn(page, "details[open]")).toMatch(/decided by\s+Ada/);
});

test("--measure has a sample alone, also through a forwarded port, and ends with the agent's accuracy", async () => {
  const url = new URL((await serve(tickets(40), [...BY_INTENT, "--measure", "--sample", "8"])).url);
  const { port } = url;
  const forwarder = createServer((socket) => {
    const onward = connect(port, "127.0.0.1");
    for (const end of [socket, onward]) end.on("error", () => {});
    socket.pipe(onward).pipe(socket);
  });
  await once(forwarder.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void forwarder.close());
  url.port = forwarder.address().port;
  const page = await open(browser, url.href);
  expect(await textOn(page, "header")).toMatch(/Sample\s+Result.*about 8 left(?!.*target)/s);
  expect((await labelAll(page)).rounds).toEqual(["Sample"]);
  expect(await textOn(page, "h2")).toMatch(/agent.*\d+(\.\d)?%/);
});

test("a reviewer can be unsure, undo, and find any row again, also after a reload", async () => {
  const ids = ["b23", "b230", "b2383", "b4"];
  const job = await serve(
    tickets(4).map((one, at) => ({ ...one, id: ids[at] })),
    BY_INTENT,
  );
  const page = await open(browser, job.url);
  const first = await label(page, "pin_fee");
  await reload(page);
  await advance(page, "Control+z");
  expect([await idOn(page), await page.getByRole("combobox").inputValue()]).toEqual([first, "pin_fee"]);
  expect(await textOn(page, ".counts")).toMatch(/^0 decided/);
  await page.keyboard.type("pin");
  await page.keyboard.press("Escape");
  while (await page.locator(".source").isVisible()) {
    if ((await idOn(page)) === "b4") await advance(page, "Control+u");
    else await label(page, (await idOn(page)) === "b230" ? "card_arrival" : "cash_fee");
  }
  // The labels would show the model's answer to the row that is left.
  expect(await page.getByRole("link").count()).toBe(0);
  expect(await textOn(page, ".card")).toContain("finial export");
  await page.getByRole("button", { name: "See the 1 unsure row" }).click();
  await expect.poll(() => page.locator("dialog li small").allInnerTexts()).toEqual(["b4"]);
  await page.keyboard.press("Escape");
  await page.locator("dialog").waitFor({ state: "detached" });

  for (const [search, id] of [
    ["b2383", "b2383"],
    ["B23", "b23"],
    ["card arrival", "b230"],
    ["number 2", "b2383"],
  ]) {
    await openFromHistory(page, search);
    expect(await idOn(page)).toBe(id);
    if (id !== "b2383") continue;
    await page.keyboard.type("pin fee");
    await advance(page);
  }
  expect(await noticeOn(page)).toBe("Nothing has changed: b2383 stands as pin_fee, by Ada.");
  await advance(page, "Control+z");
  expect(await noticeOn(page)).toBe("There was nothing to take back. b2383 stands as pin_fee, by Ada.");
  await advance(page, "Control+z");
  expect(await noticeOn(page)).toBe("Took back your decision on b2383. b2383 stands as cash_fee, by Ada.");
});

describe("two tabs", () => {
  test("get different rows, and each keeps its name and undoes its own decision", async () => {
    const job = await serve(tickets(30), BY_INTENT);
    const page = await open(browser, job.url);
    const other = await openTab(page);
    const decided = [await label(page), await label(other)];
    await reload(page);
    for (const tab of [page, other]) await advance(tab, "Control+z");
    expect([await idOn(page), await idOn(other), new Set(decided).size]).toEqual([...decided, 2]);
    await read();
    await page.keyboard.press("Control+z");
    await page.getByText("This tab has nothing to undo").waitFor();

    await rename(other, "Bo");
    await reload(page);
    expect(await page.getByLabel("change the name").innerText()).toBe("Ada");
  });

  test("never replace each other's answer unseen, and the history shows the answer that stands", async () => {
    const job = await serve(tickets(30), BY_INTENT);
    const page = await open(browser, job.url);
    const id = await idOn(page);
    // A sleeping tab loses its row, as one that is hidden for good does.
    await page.route("**/progress", () => {});
    await Promise.all([page.waitForResponse("**/leave"), page.evaluate(() => dispatchEvent(new Event("pagehide")))]);
    const other = await openTab(page);
    expect(await label(other, "pin_fee")).toBe(id);

    await label(page, "cash_fee");
    expect(await textOn(page, ".trouble")).toMatch(/^Nothing was saved.*stands as pin_fee, by Ada/);
    expect([await idOn(page), await page.getByRole("combobox").inputValue(), job.decisions().length]).toEqual([
      id,
      "cash_fee",
      1,
    ]);
    await advance(page);
    await advance(other, "Control+z");
    expect(await noticeOn(other)).toBe(`There was nothing to take back. ${id} stands as cash_fee, by Ada.`);

    await rename(other, "Bo");
    await job.decide("Cy", id, "pin_limit");
    await label(await openTab(other), "pin_limit");
    await openFromHistory(page, id);
    expect([await textOn(page, ".answers"), await page.getByRole("combobox").inputValue()]).toEqual([
      expect.stringMatching(/This answer stands.*Bo: pin_limit/s),
      "pin_limit",
    ]);
    const stored = job.decisions().length;
    await advance(page, "Control+u");
    expect(await noticeOn(page)).toBe(`Nothing has changed: ${id} stands as pin_limit, by Bo.`);
    await openFromHistory(page, id);
    await advance(page, "Escape");
    expect([(await idOn(page)) === id, job.decisions().length]).toEqual([false, stored]);

    const doubted = await idOn(page);
    await page.keyboard.type("cash fee");
    await advance(page, "Control+u");
    await job.decide("Cy", doubted, "pin_fee");
    await openFromHistory(page, doubted);
    expect(await page.getByRole("combobox").inputValue()).toBe("pin_fee");
  });
});

test("a killed server loses no decision, and the page says that it is gone", async () => {
  const job = await serve(tickets(6), BY_INTENT);
  const page = await open(browser, job.url);
  await label(page);
  const [stored, current] = [readFileSync(job.at("results.decisions.jsonl"), "utf8"), await idOn(page)];
  job.child.kill("SIGKILL");
  await job.ended;
  await page.keyboard.type("cash fee\n");
  await page.getByRole("alert").getByText("nothing is being saved").waitFor();
  expect([await idOn(page), await noticeOn(page)]).toEqual([current, ""]);
  expect(readFileSync(job.at("results.decisions.jsonl"), "utf8")).toBe(stored);

  await page.goto((await job.start()).url);
  expect(await page.getByLabel("Your name").inputValue()).toBe("Ada");
  await page.keyboard.press("Enter");
  expect(await textOn(page, ".counts")).toMatch(/^1 decided/);
});

describe("a help desk's row", () => {
  const reply = (more) =>
    finish({ status: "resolved", topics: [], isUrgent: null, answer: "Done.", evidence: [], ...more });
  const marked = (page) =>
    page
      .locator(".text:has(mark)")
      .evaluateAll((all) => all.map(({ innerHTML }) => innerHTML.replace(/<\/?mark.*?>/g, "|")));

  test.for([
    ["Subtotal 150.00 / Shipping 50.00", "50.00", "Subtotal 150.00 / Shipping |50.00|"],
    [{ to: "no", body: 'She said\n"no".' }, 'said "no"', 'She |said\n"no"|.'],
    [{ cents: 40, parts: 40 }, '"parts": 40', '{"cents":40,|"parts":40|}'],
  ])(
    "%j has the quote %j marked where it was checked, and an edited quote is checked too",
    async ([input, quote, shown]) => {
      const text = typeof input === "string" ? input : JSON.stringify(input);
      const run = await shop([reply({ evidence: [quote] })], DESK).go({}, text);
      const job = await serve([{ id: "a", attempt: 1, row: {}, run }], BY_DESK);
      const page = await open(browser, job.url);
      expect(await marked(page)).toEqual([shown]);
      await fieldOn(page, "evidence[0]").fill("A made-up sentence.");
      await page.keyboard.press("Enter");
      await page.getByText("is not in the row's text").waitFor();
      expect(job.decisions()).toEqual([]);
    },
  );

  test("has the whole exchange, and when it is blind, no label of the agent's", async () => {
    const script = [
      lookup(),
      reply({ status: "wrong", answer: "Unsent." }),
      reply({ status: "needs_human", answer: "It has shipped." }),
      reply({ answer: "SECRET" }),
    ];
    const { agent } = shop(script, DESK);
    const run = await agent.resume(await agent.run("Where is A1?"), { message: "Cancel it, please." });
    const lines = [{ id: "a", attempt: 1, row: {}, run }];
    const page = await open(browser, (await serve(lines, BY_DESK)).url);
    const exchange = /Where is A1\?.*shipped.*It has shipped\..*Cancel it, please\./s;
    expect(await textOn(page, ".source")).toMatch(exchange);
    expect(await textOn(page, ".source")).not.toMatch(/Unsent|Accepted|Rejected/);

    const blind = await open(browser, (await serve(lines, [...BY_DESK, "--by", "status"])).url);
    expect(await textOn(blind, ".source")).toMatch(exchange);
    expect(await textOn(blind, ".source")).not.toMatch(/needs_human|resolved|SECRET/);
  });
});

test("a scanned page fills the width of its pane", async () => {
  const canvas = await browser.newPage({ viewport: { width: 1240, height: 1754 } });
  const scan = imageBlock(await canvas.screenshot());
  await canvas.close();
  const page = await open(browser, (await serve([line("a", {}, INVOICE, asked([scan]))], BY_INVOICE)).url);
  await expect.poll(() => page.locator("img").evaluate(({ width }) => width)).toBeGreaterThan(640);
});

test("the form follows a nested schema, and explains an invalid value beside its field", async () => {
  const job = await serve(invoices(30), BY_INVOICE);
  const page = await open(browser, job.url);
  const field = (name) => fieldOn(page, name);
  const describe = (name) =>
    field(name).evaluate((node) => node.ariaDescribedByElements.map(({ textContent }) => textContent).join(""));
  await advance(page);
  expect(job.decisions()[0].answer.payload).toEqual(INVOICE);
  expect(await describe("vendor.name")).toBe("As printed.");

  await field("total").fill("12,5");
  await field("items[1].count").fill("2.5");
  await page.keyboard.press("Enter");
  await page.locator("[name=total][aria-invalid=true]:focus").waitFor();
  expect([await describe("total"), await describe("items[1].count")]).toEqual([
    expect.stringMatching(/like 1234\.50/),
    "This must be a whole number",
  ]);
  expect(job.decisions()).toHaveLength(1);

  await field("total").fill("13");
  await field("items[1].count").fill("3");
  await page.getByRole("button", { name: "Remove items 1" }).click();
  await page.getByRole("button", { name: "Add to items" }).click();
  await page.keyboard.type("007");
  await page.keyboard.press("Tab");
  await page.keyboard.type("4");
  await field("vendor.country").pressSequentially("f");
  await field("isPaid").pressSequentially("y");
  await field("note").fill("");
  await field("payment").selectOption("transfer");
  await field("payment.iban").fill("DE02");
  await page.getByRole("button", { name: "Add assembly" }).click();
  await field("assembly.name").fill("Frame");
  await page.getByRole("button", { name: "Add parts" }).click();
  await page.getByRole("button", { name: "Add to parts" }).click();
  await page.keyboard.type("Leg");
  await field("taxes").fill('{"vat": 2}');
  await advance(page);
  expect(job.decisions()[1].answer.payload).toEqual({
    vendor: { name: "Acme", country: "FR" },
    total: 13,
    isPaid: true,
    isTaxed: true,
    note: null,
    items: [
      { name: "Nut", count: 3 },
      { name: "Washer", count: 3 },
      { name: "007", count: 4 },
    ],
    payment: { kind: "transfer", holder: "Kim", iban: "DE02" },
    assembly: { name: "Frame", parts: [{ name: "Leg" }] },
    taxes: { vat: 2 },
  });
});

test("text stays text, quotes are marked, and files and right-to-left text show in a narrow, dark window", async () => {
  const texts = [MARKUP, "أين بطاقتي؟", `${"Words. ".repeat(900)}The total is 12.50. ${"x".repeat(300)}`];
  const content = [imageBlock(paddedImage(0)), pdfBlock(pdfOf(1)), ...texts.map((text) => ({ type: "text", text }))];
  const more = asked(content, { quotes: [{ path: "note", text: "total is 12.50" }] });
  const job = await serve([line(MARKUP, { [MARKUP]: MARKUP }, { ...INVOICE, note: MARKUP }, more)], BY_INVOICE);
  // Without the page's own policy, so that it is the escaping that is tested.
  const page = await open(browser, job.url, {
    viewport: { width: 390, height: 800 },
    colorScheme: "dark",
    bypassCSP: true,
  });
  expect((await page.locator(".text").allTextContents()).slice(0, 3)).toEqual(texts);
  expect([await page.locator("body script, img").count(), await page.title()]).toEqual([
    1,
    "results.jsonl: finial review",
  ]);
  expect(await page.locator(".text:dir(rtl)").allTextContents()).toEqual([texts[1]]);
  expect(await page.locator("mark").allTextContents()).toEqual(["total is 12.50"]);
  await expect.poll(() => page.locator("img").evaluate((image) => image.naturalWidth)).toBeGreaterThan(0);
  const pdf = await page.request.get(await page.locator("iframe").evaluate((frame) => frame.src));
  expect([pdf.headers()["content-type"], await pdf.body()]).toEqual(["application/pdf", pdfOf(1)]);

  const look = await page.evaluate(() => {
    const { scrollWidth, scrollHeight } = document.documentElement;
    return [scrollWidth, scrollHeight, getComputedStyle(document.body).backgroundColor];
  });
  expect(look).toEqual([390, 800, "rgb(20, 23, 27)"]);
});
