import fc from "fast-check";
import { defineAgent } from "finial";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { documentFixture, pdfBlock } from "../support/documents.ts";
import { finish, lookup, MODEL, resultsIn, shop } from "../support/shop.ts";

const json = JSON.stringify;
const Claim = z.object({ status: z.string().default("ok"), evidence: z.string().nullish() });
const options = { finish: Claim, quotes: ["evidence"], limits: { rejections: 0 } };
const quote = (input, evidence, more) => shop([finish({ evidence })], { ...options, ...more }).go({}, input);
const quoteResult = (lookupOptions, evidence) =>
  shop([lookup(), finish({ evidence })], { ...options, lookup: lookupOptions }).go();

test.each([
  ["case", "It was SENT on Monday.", "sent on monday", "SENT on Monday"],
  ["white space", "The card\n  never\u00a0came.", "card never came", "card\n  never\u00a0came"],
  ["curly punctuation", "She said “it’s lost” — twice…", `"it's lost" - twice...`, "“it’s lost” — twice…"],
  ["Unicode form", "Le cafe\u0301 ﬁnal", "café final", "cafe\u0301 ﬁnal"],
  ["width", "このｶﾞｲﾄﾞです", "ガイド", "ｶﾞｲﾄﾞ"],
  ["rare capitals and emoji", "İzmir STRAẞE ❤️", "izmir straße ❤", "İzmir STRAẞE ❤️"],
  ["special letters", "ΟΔΟΣ Hauptstraße 😀 5", "οδος HAUPTSTRASSE 😀", "ΟΔΟΣ Hauptstraße 😀"],
  [
    "escapes in the source",
    String.raw`{"note":"a \"big\"\ncaf\u00e9"}`,
    'a "big" café',
    String.raw`a \"big\"\ncaf\u00e9`,
  ],
  ["escapes in the quote", 'a "big"\ndeal', String.raw`a \"big\"\ndeal`, 'a "big"\ndeal'],
  ["nothing", String.raw`See C:\new\table.`, String.raw`C:\new\table`, String.raw`C:\new\table`],
  ["a hyphen at a line's end", "It is reim-\nbursed.", "is reimbursed", "is reim-\nbursed"],
  [
    "both kinds of hyphen",
    "Reim-\r\n  bursed if non-\nrefundable",
    "reim- bursed if non-refundable",
    "Reim-\r\n  bursed if non-\nrefundable",
  ],
  ["a space before such a hyphen", "Do an evalu -\nation first.", "an evaluation first", "an evalu -\nation first"],
  ["other spaces around it", "An evalu\u00a0‐\u00a0\r\n ation.", "evaluation", "evalu\u00a0‐\u00a0\r\n ation"],
  ["spaces around a soft hyphen", "An evalu \u00ad \nation.", "evaluation", "evalu \u00ad \nation"],
  ["PDFium's hyphens", "An evalu\ufffeation re\u0002port.", "evaluation report", "evalu\ufffeation re\u0002port"],
  ["a word on three lines", "Rechts-\nschutz -\nfall", "Rechtsschutzfall", "Rechts-\nschutz -\nfall"],
  [
    "a split word before a dash",
    "The evalu -\nation is free -\ncall us",
    "evaluation is free",
    "evalu -\nation is free",
  ],
  ["nothing, after a dash at a line's end", "It is free -\ncall us", "call us", "call us"],
  ["a soft hyphen", "It is reim\u00ad\nbur\u00adsed.", "reimbursed", "reim\u00ad\nbur\u00adsed"],
  ["emphasis", "It is **not** covered.", "not covered", "**not** covered"],
  ["other emphasis", "It is _not_ `ever` covered.", "is not ever", "is _not_ `ever`"],
  ["emphasis that the quote adds", "It is not covered.", "**not** covered", "not covered"],
  ["a link", "See the [terms](https://a.example/t_(1)).", "see the terms", "See the [terms](https://a.example/t_(1))"],
  ["nothing, in a link's address", "[terms](https://a.example/t)", "https://a.example/t", "https://a.example/t"],
  ["a block quote and a list", "> We pay:\n> rent\n- and fees", "we pay: rent and fees", "We pay:\n> rent\n- and fees"],
  ["a table", "| Total | 40 |\n|---|--:|\n| Tax | 8 |", "Total 40 Tax 8", "Total | 40 |\n|---|--:|\n| Tax | 8"],
  [
    "tags",
    '<p>It is <span class="x">not</span></p><p>paid<br/>out</p>',
    "is not paid out",
    'is <span class="x">not</span></p><p>paid<br/>out',
  ],
  ["tags inside a word", "It is <b>un</b>paid.", "unpaid", "<b>un</b>paid"],
  [
    "entities",
    "Caf&eacute;&nbsp;&amp; bar&#39;s &#x20AC;5",
    "café & bar's €5",
    "Caf&eacute;&nbsp;&amp; bar&#39;s &#x20AC;5",
  ],
  ["tags in capitals", "It is <B>un</B>paid.", "unpaid", "<B>un</B>paid"],
  ["a hyphen at a page's end", "It is reim-\n\fbursed.", "reimbursed", "reim-\n\fbursed"],
  ["a hyphen before a break", "It is reim-<br>\nbursed.", "reimbursed", "reim-<br>\nbursed"],
  ["Markdown's escapes", String.raw`Fees \~ \$5`, "Fees ~ $5", String.raw`Fees \~ \$5`],
  ["the spaces around a range's dash", "In 10–20 days", "10 - 20 days", "10–20 days"],
  ["the width of a number", "残高－１，５００．５円", "-1,500.5円", "－１，５００．５円"],
  ["an ellipsis before a number", "Count 1…5", "1...5", "1…5"],
  ["cells", "<td>2</td><td>500</td>", "2 500", "2</td><td>500"],
  ["nothing, in Chinese", "此票不可退款。", "不可退", "不可退"],
  ["nothing, in Thai", "ไม่สามารถคืนเงินได้", "คืนเงิน", "คืนเงิน"],
  ["nothing, before 's or a dash", "Hutton's idea—a theory", "Hutton", "Hutton"],
  ["nothing, after a currency", "It was $40.", "40", "40"],
  ["nothing, at its second occurrence", "illegal or LEGAL", "legal", "LEGAL"],
])("a quote that differs in %s is found, in the source's own wording", async (_, source, evidence, text) => {
  const run = await quote(source, evidence);
  expect([run.payload.evidence, run.quotes]).toEqual([evidence, [{ path: "evidence", text }]]);
});

test.each([
  ["refundable", "It is non-refundable."],
  ["non", "It is non-refundable."],
  ["refundable", "It is non-\nrefundable."],
  ["refundable", "It is non-**refundable**."],
  ["refundable", "It is non&#8209;refundable."],
  ["refundable", "status: non_refundable"],
  ["paid", 'It is <i class="x">un</i>paid.'],
  ["legal", "It is illegal."],
  ["legal", "It is il\u00adlegal."],
  ["законно", "Это незаконно."],
  ["We can", "We can’t pay."],
  ["resign", "Please re-sign.\nIt is reim-\nbursed."],
  ["notable", "We are not able to."],
  ["notable", "We are not - able to."],
  ["1020", "10 -\n20"],
  ["500 euros", "It is 1500 euros."],
  ["500 euros", "It is 1,500 euros."],
  ["500 euros", "It is 1 500 euros."],
  ["500円", "料金は1500円です"],
  ["40.00", "Balance -40.00"],
  ["40.00", "Balance −€40.00"],
  ["$40.00", "Balance -**$40.00**"],
  ["40,00", "Saldo -€ 40,00"],
  ["-40 euros", "Fee - 40 euros"],
  ["Fee - 40 euros", "Fee -40 euros"],
  ["-40", "| - | 40 |"],
  ["1.5 mg", "1. 5 mg"],
  [".5 mg", "Stop. 5 mg is enough."],
  ["1,500 euros", "For item 1, 500 euros."],
  ["refundable", "It is non-\n\nrefundable."],
  ["costs 50 40", "It costs <DEL>50</DEL> 40."],
  ["240.00", "Pens 2 40.00"],
  ["Total 120", "Total 120.50"],
  ["Total 120.", "Total 120.50"],
  ["50", "Total 120.50"],
  ["5 mg", "Take .5 mg"],
  ["1", "Take 1½ pills"],
  ["2", "Take ½ a pill"],
  ["23", "It is 2*3."],
  ["> 5 days", "It takes < 5 days."],
  ["[terms](https://b.example)", "See the [terms](https://a.example)."],
  ["costs 50 40", "It costs <del>50</del> 40."],
])("%j is no quote of %j", async (evidence, source) => {
  expect((await quote(source, evidence)).stop).toBe("invalid_finish");
});

test("one quote may take a line's last dash for a hyphen, and another for a dash", async () => {
  const many = { finish: z.object({ evidence: z.array(z.string()) }) };
  const run = await quote("Log in -\nto pay into it.", ["pay into", "to pay"], many);
  expect(run.quotes.map(({ text }) => text)).toEqual(["pay into", "to pay"]);
});

test("a word that was cut short goes back with the whole word", async () => {
  const { rejected } = await quote("The fare is non-refundable.", "refundable");
  expect(rejected.issues[0].message).toMatch(/cut no word or number short; the nearest passage is "non-refundable"/);
});

test("of many quotes that overlap, exactly those in the source are found", async () => {
  const words = (minLength, maxLength) =>
    fc.array(fc.constantFrom("a", "b", "ab"), { minLength, maxLength }).map((all) => all.join(" "));
  const many = { finish: z.object({ evidence: z.array(z.string()) }) };
  const property = fc.asyncProperty(words(1, 20), fc.array(words(1, 4), { maxLength: 12 }), async (source, quotes) => {
    const { rejected } = await quote(source, quotes, many);
    const missing = quotes.flatMap((text, at) => (` ${source} `.includes(` ${text} `) ? [] : [`evidence[${at}]`]));
    expect(rejected?.issues.map(({ path }) => path) ?? []).toEqual(missing);
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

describe("an input that is only a PDF", () => {
  const pdf = pdfBlock(documentFixture("3-pages.pdf"));
  const input = [{ role: "user", content: [pdf] }];

  test("is refused before any request", async () => {
    const { client, go } = shop([], { ...options, tools: [] });
    await expect(go({}, input)).rejects.toMatchObject({
      code: "invalid_input",
      message: expect.stringMatching(/only against text/),
    });
    expect(client.requests).toEqual([]);
  });

  test("runs if a tool could give text", async () => {
    const run = await shop([lookup(), finish({ evidence: "shipped" })], options).go({}, input);
    expect(run.stop).toBe("finish");
  });
});

test("words from a question in the prompt are a quote, unless verify holds the field to the passage", async () => {
  const input = { passage: "The parcel left on Monday.", question: "Which courier took it?" };
  const asked = {
    input: z.object({ passage: z.string(), question: z.string() }),
    prompt: ({ passage, question }) => `${passage}\n\n${question}`,
  };
  const checked = { ...asked, verify: ({ evidence }, { input }) => input.passage.includes(evidence) };
  expect((await quote(input, "Which courier", asked)).stop).toBe("finish");
  expect((await quote(input, "Which courier", checked)).stop).toBe("invalid_finish");
  expect((await quote(input, "left on Monday", checked)).stop).toBe("finish");
});

test("a quote that is not there goes back with its path and the nearest passage", async () => {
  const script = [finish({ evidence: "my card has never arrived" }), finish({ evidence: "my new card never arrived" })];
  const run = await shop(script, { ...options, limits: {} }).go(
    {},
    "Hello. I am writing as my new card never arrived. Thanks.",
  );
  expect([run.stop, resultsIn(run)[0].content]).toEqual([
    "finish",
    expect.stringMatching(
      /`evidence`: got "my card has never arrived", which is not in.*nearest passage is "(as )?(my )?new card never arrived"/,
    ),
  ]);
});

test.each([
  [undefined, "finish"],
  [null, "finish"],
  ["", "invalid_finish"],
  [" \n\u200b", "invalid_finish"],
  ["cafe", "invalid_finish"],
])("the quote %j ends with %s", async (evidence, stop) => {
  expect((await quote("A café.", evidence)).stop).toBe(stop);
});

test("a number that the schema turns into text must be in the source too", async () => {
  const more = { finish: z.object({ evidence: z.coerce.string() }) };
  const runs = await Promise.all([4711, 1234].map((number) => quote("Order 4711.", number, more)));
  expect(runs.map(({ stop }) => stop)).toEqual(["finish", "invalid_finish"]);
});

describe("a tool's result", () => {
  test("that was shortened does not make a source of the note that says so", async () => {
    const run = await quoteResult({ run: () => "x".repeat(500), maxResultChars: 100 }, "characters are left out");
    expect(run.stop).toBe("invalid_finish");
  });

  test.each([
    ['He said "no"', 'He said "no"'],
    ['"cents": 40', '"cents":40'],
    ["50", "50"],
  ])("is a source, with its call: %s", async (evidence, text) => {
    const run = await quoteResult({ run: () => ({ note: 'He said "no".', cents: 40, parts: [12, 50] }) }, evidence);
    expect(run.quotes).toEqual([{ path: "evidence", text, callId: run.calls[0].id }]);
  });

  test.each([
    ["an error", { run: () => Promise.reject(new Error("A secret.")) }],
    ["what `toModel` left out", { run: () => "A secret.", toModel: () => "Found." }],
    [
      "a child agent's words",
      {
        run: (_, parent) => shop([finish({ status: "resolved", answer: "A secret." })]).agent.invoke("Go.", { parent }),
      },
    ],
    ["a child agent's run", { run: () => shop([finish({ status: "resolved", answer: "A secret." })]).go() }],
  ])("is no source for %s", async (_, lookupOptions) => {
    expect((await quoteResult(lookupOptions, "a secret")).stop).toBe("invalid_finish");
  });
});

test("a text document and a follow-up are sources", async () => {
  const document = { type: "document", source: { type: "text", media_type: "text/plain", data: "Thirty days." } };
  const { agent } = shop([finish({ evidence: "thirty days" }), finish({ evidence: "and B2" })], options);
  const first = await agent.run([{ role: "user", content: [document] }]);
  const second = await agent.resume(first, { message: "And B2?" });
  expect([first.quotes[0].text, second.quotes[0].text]).toEqual(["Thirty days", "And B2"]);
});

test.each([
  ["tool", (evidence) => ["Invented words.", finish({ evidence })], []],
  ["format", (evidence) => json({ evidence }), []],
  ["final_call", (evidence) => json({ evidence }), ["Invented words."]],
])("under the exit %s, the model's words, the system prompt and a rejection are no source", async (exit, say, lead) => {
  const tries = ["Invented words", "Invented words", "You run a shop", "keeping the fields", "where is"];
  const run = await shop([...lead, ...tries.map(say)], { ...options, exit, limits: { rejections: 4 } }).go();
  expect(run.quotes).toEqual([{ path: "evidence", text: "Where is" }]);
});

test("paths reach into lists, and name the item that is wrong", async () => {
  const schema = z.array(z.object({ source: z.string().transform((text) => text.length), notes: z.array(z.string()) }));
  const items = (source) =>
    finish({
      result: [
        { source: "is A1", notes: ["where"] },
        { source, notes: [] },
      ],
    });
  const run = await shop([items("B2"), items("A1?")], { finish: schema, quotes: ["*.source", "*.notes"] }).go();
  expect(run.turns[0].rejected.issues.map(({ path }) => path)).toEqual(["result[1].source"]);
  expect(run.quotes.map(({ path }) => path)).toEqual(["[0].source", "[1].source", "[0].notes[0]"]);
});

test("a sample with a false quote counts for nothing, and a winner brings its own quotes", async () => {
  const answers = [
    ["a", "Where"],
    ["b", "A1"],
    ["b", "is"],
    ["a", "false"],
    ["a", "false"],
  ];
  const script = answers.map(([status, evidence]) => finish({ status, evidence }));
  const run = await shop(script, { ...options, vote: { by: "status", samples: 5 } }).go();
  expect([run.confidence, run.quotes]).toEqual([0.4, [{ path: "evidence", text: "A1" }]]);
});

test.each([
  [["proof"], /there is no field `proof`, only count, items/],
  [["items.source"], /meets a list/],
  [["items.*.from"], /there is no field `from`/],
  [["count"], /not text/],
  ["items", /must be a list of paths/],
])("the paths %j are refused at definition", (quotes, message) => {
  const schema = z.object({ count: z.int(), items: z.array(z.object({ source: z.string() })) });
  expect(() => defineAgent({ model: MODEL, finish: schema, quotes })).toThrow(message);
});
