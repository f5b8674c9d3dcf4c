import { execFileSync } from "node:child_process";
import { appendFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { runDataset } from "finial/dataset";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { launchBrowser } from "../support/browser.ts";
import { COMMAND, finial, scratch } from "../support/files.ts";
import { line, MARKUP, toJsonLines } from "../support/results.ts";
import { finish, lookup, shop } from "../support/shop.ts";

const browser = await launchBrowser();
afterAll(() => browser.close());

const INSTRUCTIONS = "Read the ticket, then stop. Never ask for a pin.";
const usage = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };
const rejection = (path) => ({
  usage,
  ms: 1,
  apiStopReason: "tool_use",
  decision: "reject",
  rejected: { input: {}, issues: [{ path, message: "got 1" }] },
});
const write = (lines) => scratch()("results.jsonl", toJsonLines(lines));

/** Opens the page of a report. The test fails if the page's script throws, or if the page makes a request. */
async function open(out, flags = [], options = {}) {
  const { stdout, stderr, code } = await finial(["report", out, "--html", `${out}.html`, "--json", ...flags]);
  expect(code, stderr).toBe(0);
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
  const url = pathToFileURL(`${out}.html`).href;
  const troubles = [];
  page.on("pageerror", (error) => troubles.push(error));
  page.on("request", (request) => request.url().startsWith(url) || troubles.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(troubles).toEqual([]);
  });
  await page.goto(url);
  return {
    page,
    url,
    report: JSON.parse(stdout),
    ids: () => page.locator("summary b").allTextContents(),
    status: () => page.getByRole("status").innerText(),
    search: (words) => page.getByLabel("Search").fill(words),
  };
}

/** Tickets over `labels` labels. Every `every`th is wrong, and a few fail. */
function tickets(length, { labels = 20, every = 7 } = {}) {
  const label = (at) => `a_rather_long_name_for_what_a_customer_wants_${at % labels}`;
  return Array.from({ length }, (_, at) => {
    const [text, status] = [`Ticket number${at}.`, label(at + Number(at % every === 0))];
    const confidence = at % every === 0 ? [0.4, 0.6, 1][at % 3] : [1, 1, 1, 0.8][at % 4];
    const run = {
      messages: [{ role: "user", content: `${INSTRUCTIONS}\n${text}` }],
      steps: 1 + (at % 23),
      ...(at % 9 === 0 && { turns: Array(2).fill(rejection(`field${at % 19}`)) }),
      ...(at % 29 === 5 ? { stop: at % 2 ? "refusal" : "interrupted" } : { confidence }),
    };
    const row = { id: `T${at}`, text, gold: label(at) };
    return line(row.id, row, run.stop ? undefined : { status }, { run, inputRows: length });
  });
}

/** Follows every link that is a count, and gives its number beside the number of runs that the list then has. */
function followCounts(page) {
  return page.evaluate(() => {
    const numberIn = (text) => Number(text.match(/^[\d,]+/)?.[0].replaceAll(",", ""));
    const links = [...document.querySelectorAll("section a")].filter(({ textContent }) => numberIn(textContent));
    return links.map((link) => {
      link.click();
      const listed = numberIn(document.querySelector("[role=status]").textContent);
      return { address: link.hash, counted: numberIn(link.textContent), listed };
    });
  });
}

describe("every count leads to exactly its rows", () => {
  async function check(page) {
    const links = await followCounts(page);
    expect(links.filter(({ counted, listed }) => counted !== listed)).toEqual([]);
    return Object.fromEntries(links.map(({ address, listed }) => [decodeURIComponent(address), listed]));
  }

  test("with labels, votes, a threshold and another file", async () => {
    const flags = ["--gold", "gold", "--overall-accuracy", "0.9", "--against", write(tickets(380, { every: 5 }))];
    const { page, report, ids } = await open(write(tickets(400)), flags);
    const { gold, comparison, confidence, stops, findings, review } = report;
    const [label, next] = [7, 8].map((at) => `a_rather_long_name_for_what_a_customer_wants_${at}`);
    expect(await check(page)).toMatchObject({
      "#stop=refusal": stops.refusal,
      "#verdict=right": gold.correct,
      [`#label=${label}`]: gold.labels[label].support,
      [`#gold=${label}&given=${next}`]: gold.confusion[label][next],
      "#finding=wrong_answer": findings[0].runs,
      "#confidence=0.8": confidence.levels[1].runs,
      "#review=yes": review.toReview,
      "#change=fixed": comparison.fixed,
      "#pair=only+here": comparison.onlyHere,
      "#rejected=field0": report.rejectedFields.field0 / 2,
      "#rest=rejected+fields": 8,
      "#rest=answers": expect.any(Number),
    });
    expect(await page.locator(".tiles").innerText()).toContain(`over ${comparison.rows} pairs`);
    await page.locator("a[href='#change=broken']").first().click();
    expect(await ids()).toEqual(comparison.ids.broken);
  });

  test("with fields, a judge beside the labels, and ranges of confidence", async () => {
    const lines = Array.from({ length: 90 }, (_, at) =>
      line(
        at,
        { gold: { total: 1, items: ["a"] } },
        { total: at % 4 ? 1 : 2, items: at % 5 ? ["a"] : [], sure: at / 90 },
      ),
    );
    const judged = write(lines.slice(10).map(({ id }) => line(id, {}, id % 3 > 0)));
    const { page, report } = await open(write(lines), ["--gold", "gold", "--judged", judged, "--confidence", "sure"]);
    expect(await check(page)).toMatchObject({
      "#wrong-field=total": 90 - report.gold.fields[0].correct,
      "#match=right": report.gold.correct,
      "#verdict=right": report.score.right,
      "#verdict=none": 10,
      "#confidence=0.9+to+0.99": 9,
    });
  });

  test("with several agents, and agreement without labels", async () => {
    const lines = tickets(60).map((one, at) => ({ ...one, agent: { model: "m", digest: `d${at % 2}` } }));
    const { page, report } = await open(write(lines), [
      "--by",
      "status",
      "--against",
      write(tickets(60, { every: 5 })),
    ]);
    expect(await check(page)).toMatchObject({
      "#agent=m+d1": 30,
      "#agrees=no": report.comparison.agreement.disagreed.length,
    });
  });
});

describe("the search", () => {
  test("finds any row, but not the page's own words or the prompt's instructions", async () => {
    const { page, ids, status, search } = await open(write(tickets(3000)), ["--gold", "gold"]);
    expect([await status(), (await ids()).length]).toEqual(["3,000 runs", 100]);
    await page.getByRole("button", { name: "Show more" }).click();
    expect(new Set(await ids()).size).toBe(200);
    await search("NUMBER2999.");
    expect([await ids(), await page.locator("mark").allTextContents()]).toEqual([["T2999"], ["number2999."]]);
    for (const word of ["stop", "pin", "finish", "status", "expected", ".*"]) {
      await search(word);
      expect(await status(), word).toBe("0 of 3,000 runs");
    }
  });

  test("ignores curly punctuation and Unicode's forms, and shows the place in a long text", async () => {
    const texts = ["It’s “late” – again", "it's", "Cafe\u0301", `${"Words. ".repeat(200)}A needle.`];
    const { page, ids, search } = await open(
      write(texts.map((text, id) => line(id, { text }, { why: `reason${id}` }))),
    );
    const cases = {
      cafe: ["2"],
      "it's": ["0", "1"],
      "IT’S": ["0", "1"],
      '"late" -': ["0"],
      CAFÉ: ["2"],
      reason1: ["1"],
      needle: ["3"],
    };
    for (const [words, expected] of Object.entries(cases)) {
      await search(words);
      expect(await ids(), words).toEqual(expected);
    }
    await expect(page.locator("summary small").innerText()).resolves.toMatch(/^….{25}needle\.$/);
  });
});

test("the filters and the search survive a reload, and Back undoes a link", async () => {
  const { page, ids, status, search } = await open(write(tickets(400)), ["--gold", "gold"]);
  await page.getByLabel("gold label").selectOption("a_rather_long_name_for_what_a_customer_wants_7");
  await page.getByLabel("wrong", { exact: true }).check();
  await search("number 7.");
  expect(await ids()).toEqual(["T7", "T147", "T287"]);
  await page.reload();
  expect([await ids(), await page.getByLabel("Search").inputValue()]).toEqual([["T7", "T147", "T287"], "number 7."]);
  expect(await page.getByLabel("wrong", { exact: true }).isChecked()).toBe(true);

  await page.locator("a[href='#finding=refusal']").press("Enter");
  expect(await page.evaluate(() => document.activeElement.textContent)).toBe("Runs");
  await page.getByRole("button", { name: "finding: refusal" }).press("Enter");
  expect(await status()).toBe("400 runs");
  await page.goBack();
  await expect.poll(status).toMatch(/^7 of/);
  await page.goBack();
  await expect.poll(ids).toEqual(["T7", "T147", "T287"]);
  expect(await page.evaluate(() => document.activeElement.hash)).toBe("#finding=refusal");

  await page.getByRole("link", { name: "Go to the runs" }).click();
  expect([await ids(), await page.getByLabel("Search").inputValue()]).toEqual([["T7", "T147", "T287"], "number 7."]);
  await page.getByRole("link", { name: "Clear all" }).click();
  expect(await status()).toBe("400 runs");
});

test("labels are as written and upright, and a count's link sets the menus that lead to the same rows", async () => {
  const pairs = ["Refund refund", "Refund Refund", "Late REFUND", "退款 Late"].map((pair) => pair.split(" "));
  const out = write(pairs.map(([status, gold], id) => line(id, { gold }, { status })));
  const { page, ids, report } = await open(out, ["--gold", "gold"], { viewport: { width: 390, height: 800 } });
  expect(report.gold.confusion).toEqual({ Late: { 退款: 1 }, Refund: { Refund: 2, Late: 1 } });
  const heading = page.locator(".matrix thead span", { hasText: "退款" });
  expect(await heading.evaluate((node) => getComputedStyle(node).rotate)).toBe("none");

  await page.locator(".matrix a[href='#gold=Refund&given=Late']").click();
  const linked = page.url();
  expect([await ids(), await page.getByLabel("gold label").inputValue()]).toEqual([["2"], "Refund"]);
  await page.getByRole("link", { name: "Clear all" }).click();
  await page.getByLabel("gold label").selectOption("Refund");
  await page.getByLabel("the agent's answer").selectOption("Late");
  expect([await ids(), page.url()]).toEqual([["2"], linked]);
});

describe("an opened row", () => {
  const textOf = async (page, id) => {
    await page.locator("summary", { has: page.locator(`b:text-is("${id}")`) }).click();
    return (await page.locator("details[open]").last().innerText()).replace(/\s+/g, " ").split(" Turns")[0];
  };

  test("says who decided and why, and the rows on which judge and label differ have a count and a filter", async () => {
    const out = write(["a", "b", "b"].map((gold, id) => line(id, { gold }, { status: "a" })));
    const judged = write([false, false, true].map((ok, id) => line(id, {}, { why: `Because ${id}.`, ok })));
    const { page, ids } = await open(out, ["--gold", "gold", "--judged", judged]);
    await page.locator(".tiles").getByRole("link", { name: "2 rows" }).click();
    expect([await ids(), await page.getByLabel("yes").isChecked()]).toEqual([["0", "2"], true]);
    expect(await textOf(page, 0)).toContain(`verdict wrong decided by ${judged} reason Because 0. Label expected a`);
  });

  test("lists the judge's reasons, also nested ones, and the search finds them", async () => {
    const out = write(["a", "a"].map((gold, id) => line(id, { gold }, { status: "a" })));
    const payloads = [
      { checks: [{ notes: { why: "It is too curt." } }], ok: false },
      { why: "It is kind.", ok: true },
    ];
    const judged = write(payloads.map((payload, id) => line(id, {}, payload)));
    const { page, ids, search } = await open(out, ["--gold", "gold", "--judged", judged]);
    await page.locator(".tiles").getByRole("link", { name: "1 row" }).click();
    expect(await page.locator("summary").innerText()).toContain("It is too curt.");
    await page.getByTitle("Remove this filter").click();
    await search("curt");
    expect([await ids(), await page.locator("summary mark").innerText()]).toEqual([["0"], "curt"]);
  });

  test.for([
    [{ tags: ["A", "b", "b"] }, "a;b;c", ["--by", "tags"], ["b", "c"]],
    [{ items: [{ n: 1 }, { n: 2 }] }, { items: [{ n: 3 }, { n: 1 }] }, [], ['{"n":2}', '{"n":3}']],
  ])("marks the wrong and the missing items of %j", async ([payload, gold, flags, marked]) => {
    const { page } = await open(write([line(0, { gold }, payload)]), ["--gold", "gold", ...flags]);
    await textOf(page, 0);
    const lines = page.locator("dt:text-matches('not in the label|missed') + dd.wrong");
    expect(await lines.allTextContents()).toEqual(marked);
  });

  test("shows every value that a label allows, and only the label that counts", async () => {
    const labels = scratch()("labels.jsonl", toJsonLines([{ id: "0", gold: ["late", "lost"] }]));
    const out = write([line(0, { id: "0", gold: "stale" }, { status: "other" })]);
    const { page } = await open(out, ["--gold", "gold", "--gold-from", labels]);
    const text = await textOf(page, 0);
    expect(text).toMatch(/expected late or lost.*expected one of late lost$/);
    expect(text).not.toContain("stale");
  });
});

test("an opened row has the input with its quotes, the answer, the label and the other run, and then the turns", async () => {
  const text = "My card has not come.";
  const votes = [
    { value: "lost", count: 3 },
    { value: "late", count: 2 },
  ];
  const run = { messages: [{ role: "user", content: `${INSTRUCTIONS} ${text}` }] };
  const more = { run: { ...run, confidence: 0.6, votes, quotes: [{ path: "evidence", text: "has not come" }] } };
  const row = { channel: "chat", text, gold: "late" };
  const other = write([line("T1", row, { status: "late" }, { run })]);
  const { page } = await open(write([line("T1", row, { status: "lost" }, more)]), [
    "--gold",
    "gold",
    "--against",
    other,
  ]);
  expect(await page.locator("summary small").innerText()).toBe(text);
  await page.getByRole("link", { name: "T1" }).click();
  expect((await page.locator("details[open]").innerText()).replace(/\s+/g, " ")).toMatch(
    /Input text My card.* channel chat .*This run status lost .*0\.6 votes 3 × lost 2 × late Label expected late In \S+ status late verdict right Turns .*Never ask/,
  );
  expect(await page.locator("mark.quote:not(.turns *)").allTextContents()).toEqual(["has not come"]);
});

test("a quote is marked once in the input and once in the turns, where the check found it", async () => {
  const row = { extra: "Fee 50.00", body: 'Subtotal 150.00 / Shipping 50.00\nShe said "no".' };
  const evidence = ["50.00", '50.00 She said "no"', "refund", "a b"];
  const { agent } = shop([lookup(), finish({ evidence })], {
    finish: z.object({ evidence: z.array(z.string()) }),
    quotes: ["evidence"],
    lookup: { run: () => ({ refund: false, note: "No refund for a\nb." }) },
  });
  const out = scratch()("results.jsonl");
  await runDataset(agent, [row], { out, prompt: ({ body, extra }) => JSON.stringify({ body, extra }) });
  const { page } = await open(out);
  await page.locator("summary").click();
  const marked = await page
    .locator("dd:has(mark)")
    .evaluateAll((lines) => lines.map(({ innerHTML }) => innerHTML.replace(/<\/?mark.*?>/g, "|").replaceAll("||", "")));
  expect(marked).toEqual([
    'Subtotal 150.00 / Shipping |50.00\nShe said "no"|.',
    String.raw`{"body":"Subtotal 150.00 / Shipping |50.00\nShe said \"no\"|.","extra":"Fee 50.00"}`,
    String.raw`{"refund":false,"note":"No |refund| for |a\nb|."}`,
  ]);
});

test("text stays text in the data and in an opened row, and the command for a missing transcript is safe to paste", async () => {
  const id = "-it's $(echo no) </script><!--<script>";
  const hostile = (name) => line(name, { [MARKUP]: MARKUP, gold: MARKUP }, { status: MARKUP, [MARKUP]: "<i>" });
  const out = write([hostile("first"), ...tickets(1200), hostile(id)]);
  const { page, search } = await open(out, ["--gold", "gold", "--against", out], { bypassCSP: true });
  await search("echo <");
  await page.locator("summary").click();
  expect(await page.locator("summary b").textContent()).toBe(id);
  expect(await page.locator("details dd").first().textContent()).not.toBe("");
  expect(await page.locator("details").textContent()).toContain(MARKUP);
  expect([await page.locator("script, img, i").count(), await page.title()]).toEqual([
    0,
    "results.jsonl: finial report",
  ]);

  const command = (await page.locator(".turns code").textContent()).replace("finial", '"$NODE" "$COMMAND"');
  const env = { NODE: process.execPath, COMMAND };
  expect(execFileSync("/bin/sh", ["-c", command], { env, encoding: "utf8" })).toContain(`${id}, attempt 1`);
});

describe("the first screen", () => {
  test("says in order whether the job is complete, how accurate it is, its cost and its faults, without scripts too", async () => {
    const lines = tickets(155).map((one, at) => ({ ...one, position: 1 + Math.floor(12.9 * at), inputRows: 2000 }));
    const flags = ["--gold", "gold", "--overall-accuracy", "0.8"];
    const { page } = await open(write(lines), flags, { javaScriptEnabled: false });
    const headings = page.locator("h2");
    expect((await headings.allTextContents()).slice(0, 6)).toEqual([
      ...["The job is incomplete", "Accuracy", "Cost"],
      ...["What goes wrong most", "Commonest confusions", "Which runs to trust"],
    ]);
    expect(await page.locator(".figure").first().innerText()).toBe("155 of 2,000 rows");
    const plot = await page.getByRole("img").boundingBox();
    expect(plot.y + plot.height).toBeLessThan(800);
    expect(await page.getByRole("img").textContent()).toMatch(/threshold 0\.4/);
    expect(await page.getByLabel("Search").isVisible()).toBe(false);
  });

  test.for([390, 1280])("clips no table of six long labels at %i px", async (width) => {
    const { page } = await open(write(tickets(3000, { labels: 6 })), ["--gold", "gold"], {
      viewport: { width, height: 800 },
    });
    await page.locator("summary").first().click();
    const clipped = await page
      .locator("html, .scroll, .matrix th, .matrix td")
      .evaluateAll((nodes) =>
        nodes.filter((node) => node.scrollWidth > node.clientWidth).map(({ textContent }) => textContent.slice(0, 40)),
      );
    expect([await page.locator(".matrix td").count(), clipped]).toEqual([42, []]);
  });
});

test("past 100,000 rows the page says so, and keeps the runs that went wrong", async () => {
  const out = write([]);
  const run = { messages: [{ role: "user", content: "Hi" }], turns: [], calls: [] };
  for (let from = 0; from <= 100_000; from += 1000) {
    const lines = Array.from({ length: 1000 }, (_, at) =>
      line(from + at, {}, from + at === 100_999 ? undefined : 1, { run }),
    );
    appendFileSync(out, toJsonLines(lines));
  }
  const { page, ids, status } = await open(out);
  expect(await page.locator(".limit").innerText()).toMatch(/at most 100,000 rows, and this file has 101,000/);
  expect([await status(), (await ids())[0]]).toEqual(["100,000 runs", "100999"]);
});
