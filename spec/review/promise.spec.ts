// The promise, on made-up rows. spec/data/review.spec.ts measures it on recorded ones.

import fc from "fast-check";
import { agreementWith } from "finial";
import { describe, expect, test } from "vitest";
import { errorsAllowed, sampleSize, wrongRowsToPass } from "../../lib/data/review/sampling.ts";
import { isRight, simulate, slipping, toResults } from "./simulate.ts";

function choose(all, some) {
  let ways = some < 0 || some > all ? 0n : 1n;
  for (let at = 0; at < some && ways > 0n; at++) ways = (ways * BigInt(all - at)) / BigInt(at + 1);
  return ways;
}

/** Whether the chance is at most 5% that a draw holds `passed` or fewer of `errors + passed + 1` given rows. */
function isUnlikely(rows, sampled, errors, passed) {
  const given = errors + passed + 1;
  let ways = 0n;
  for (let held = 0; held <= passed; held++) ways += choose(given, held) * choose(rows - given, sampled - held);
  return ways * 20n <= choose(rows, sampled);
}

test("the cut is the lowest that the hypergeometric distribution allows", () => {
  const property = fc.property(fc.integer({ min: 30, max: 400 }), fc.nat(), fc.nat(), (rows, a, b) => {
    const errors = a % Math.floor(rows / 4);
    const sampled = 1 + (b % (rows - errors - 1));
    const passed = wrongRowsToPass(rows, sampled, errors);
    if (passed >= 0) expect(isUnlikely(rows, sampled, errors, passed)).toBe(true);
    expect(isUnlikely(rows, sampled, errors, passed + 1)).toBe(false);
  });
  fc.assert(property, { seed: 1 });
});

test("the default sample always allows a cut, and a whole number of errors is not rounded down", () => {
  expect([errorsAllowed(3080, 0.95), errorsAllowed(100, 0.9), errorsAllowed(19, 0.95)]).toEqual([154, 10, 0]);
  for (const rows of [1, 19, 20, 60, 369, 3080, 1_000_000]) {
    for (const errors of [0.5, 0.95, 0.999].map((accuracy) => errorsAllowed(rows, accuracy)))
      expect(wrongRowsToPass(rows, sampleSize(rows, errors), errors)).toBeGreaterThanOrEqual(0);
  }
});

const rowsWith = (confidenceOf) =>
  toResults(
    Array.from({ length: 120 }, (_, n) => ({
      id: n,
      label: "spam",
      answer: n % 4 === 0 ? "ham" : "spam",
      confidence: confidenceOf(n),
    })).map((row, n) => (n % 2 === 1 ? { ...row, label: "ham", answer: "ham" } : row)),
  );

test.each([
  ["good", (n) => (n % 4 === 0 && n % 5 > 0 ? 0 : 1), false],
  ["useless", () => 1, false],
  ["reversed", (n) => Number(n % 4 === 0), false],
  ["useless, and planned twice", () => 1, true],
])(
  "with an order that is %s, at most 5 finished files of 100 miss their target",
  async (_, confidenceOf, isPlannedTwice) => {
    const lines = rowsWith(confidenceOf);
    // The first plan's sample comes back with only the rows on which the model is right.
    const earlier = isPlannedTwice && { lines, plan: { overallAccuracy: 0.91 }, only: isRight };
    const draws = await simulate(lines, { draws: 100, overallAccuracy: 0.9, earlier });
    // At a true rate of 5%, more than 11 misses of 100 have a chance of 0.4%.
    expect(draws.filter(({ right }) => right < 0.9).length).toBeLessThanOrEqual(11);
    expect(draws.some(({ right }) => right < 1)).toBe(true);
  },
);

test("a reviewer who slips now and then is not blamed when the model is always right", async () => {
  const labelOf = (n) => ["spam", "ham", "eggs"][n % 3];
  const lines = toResults(Array.from({ length: 600 }, (_, id) => ({ id, label: labelOf(id), answer: labelOf(id) })));
  const draws = await simulate(lines, { draws: 20, isShown: true, reviewer: slipping(0.03) });
  expect(draws.filter(({ statement }) => statement.includes("--drop-reviewer"))).toEqual([]);
});

describe("agreementWith", () => {
  const EXAMPLES = [
    { text: "Please refund my order", answer: "refund" },
    { text: "I want a refund", answer: "refund" },
    { text: "Where is my parcel?", answer: "delivery" },
    { text: "My parcel is late", answer: "delivery" },
    { text: "我的包裹在哪里", answer: { kind: "delivery", lang: "zh" } },
  ];
  const agreement = agreementWith(EXAMPLES);

  test("is high where similar texts have the same answer, in any script", () => {
    expect(agreement("REFUND please", "refund")).toBeGreaterThan(0.9);
    expect(agreement("REFUND please", "delivery")).toBeLessThan(0.1);
    expect(agreement("请问我的包裹在哪", { lang: "zh", kind: "delivery" })).toBe(1);
  });

  test("ignores the very same text, and is 0 if nothing is similar", () => {
    expect(agreement("我的包裹在哪里", EXAMPLES[4].answer)).toBe(0);
    expect([agreement("", "refund"), agreementWith([])("Refund", "refund")]).toEqual([0, 0]);
  });

  test("sees past a long prompt that all texts share", () => {
    const prompt = "Read this ticket with care. ".repeat(200);
    const prompted = agreementWith(EXAMPLES.map(({ text, answer }) => ({ text: prompt + text, answer })));
    expect(prompted(`${prompt}A late parcel`, "delivery")).toBeGreaterThan(0.9);
  });

  test("names a bad example", () => {
    expect(() => agreementWith([{ text: "a", label: "b" }])).toThrow("Example 1 has no `answer`");
    expect(() => agreementWith([{ answer: "b" }])).toThrow("`text` must be a string");
    expect(() => agreement({ text: "a" })).toThrow("takes a text");
  });
});
