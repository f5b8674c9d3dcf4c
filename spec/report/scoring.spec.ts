import { describe, expect, test } from "vitest";
import { finial, scratch } from "../support/files.ts";
import { line, toJsonLines } from "../support/results.ts";

const NO_PAYLOAD = Symbol();
const near = (...bounds) => bounds.map((bound) => expect.closeTo(bound, 3));
const reportOn = async (...args) => JSON.parse((await finial(["report", ...args, "--json"])).stdout);
const idsIn = (stdout) => stdout.match(/^[^\t\n]+/gm) ?? [];

/** A results file with a row for each `[gold, value]`, whose ids count from 0. */
function write(pairs, name = "results.jsonl") {
  const lines = pairs.map(([gold, status], id) =>
    line(id, { id, gold }, status === NO_PAYLOAD ? undefined : { status }),
  );
  return scratch()(name, toJsonLines(lines));
}

describe("a gold label", () => {
  test("is met by the same value, however it is spelt, and by no other", async () => {
    const right = [
      ["12.50", 12.5],
      ["12,50", 12.5],
      ["$1,234.50", 1234.5],
      [12.5, "12.50"],
      [" TRUE", true],
      ["2024-03-01 00:00:00", "2024-03-01"],
      [
        ["y", "x"],
        ["x", "y"],
      ],
      ["y, x", ["x", "y"]],
      ["['y', 'x']", ["X", "y"]],
      ["a, b", ["a, b"]],
      ["2.0; 1", [1, 2]],
      [["x", "y"], "y"],
      ['["x", "y"]', "y"],
      [[], ""],
      [[], null],
      [[], undefined],
      ["[]", []],
      ['{"b": 1, "a": 2}', { a: 2, b: 1 }],
    ];
    const wrong = [
      ["1.10", "1.1"],
      ["007", "7"],
      [1234, "1,234"],
      [["x", "y"], ["x"]],
      ["x", ["x", "y"]],
      ["x", []],
      [["x"], ["x", "x"]],
      ["x, x", ["x"]],
      [[{ a: 1 }], [{ a: 1 }, { a: 1 }]],
      [[], "x"],
      [[], NO_PAYLOAD],
      ["(no value)", NO_PAYLOAD],
      [`${"long ".repeat(50)}a`, `${"long ".repeat(50)}b`],
    ];
    const out = write([...wrong, ...right, [" ", "x"], [null, "x"]]);
    const { stdout, stderr } = await finial(["show", out, "--wrong", "--gold", "gold"]);
    expect(idsIn(stdout)).toEqual(Object.keys(wrong));
    expect(stderr).toBe("13 of 33 rows; 2 without a label.\n");
    expect((await reportOn(out, "--gold", "gold")).gold).toMatchObject({ correct: 18, labelled: 31, unlabelled: 2 });
  });

  test.for([
    ["1,234", 1234, /id "0": The label "1,234" is not one clear number/],
    ["01/02/2024", "2024-02-01", /id "0": .*with a date. Write it as YYYY-MM-DD/],
  ])("that is ambiguous, as %s is, is refused", async ([gold, value, message]) => {
    const ended = await finial(["report", write([[gold, value]]), "--gold", "gold"]);
    expect(ended).toEqual({ code: 1, stdout: "", stderr: expect.stringMatching(message) });
  });

  test.each(["impossible", "unanswerable"])(
    "that is true or false is not read by its column's name, %s",
    async (name) => {
      const lines = [true, false].map((gold, id) =>
        line(id, { [name]: gold }, { status: gold ? "impossible" : "resolved" }),
      );
      const ended = await finial(["report", scratch()("results.jsonl", toJsonLines(lines)), "--gold", name]);
      expect(ended).toMatchObject({
        code: 2,
        stderr: expect.stringContaining("all true or false, but status holds text"),
      });
    },
  );

  test("can come from another file, joined by id", async () => {
    const out = write([
      ["old", "a"],
      ["old", "b"],
      ["old", "c"],
    ]);
    const from = (text) => finial(["report", out, "--gold", "gold", "--gold-from", scratch()("g.csv", text), "--json"]);
    const { stdout, stderr } = await from("Labels\n\nGold;ID\nx;1\nA;0\nz;9\n;2\n");
    expect(JSON.parse(stdout).gold).toMatchObject({ correct: 1, labelled: 2, unlabelled: 1 });
    expect(stderr).toMatch(/labels 1 id with no result, such as "9"/);
    expect((await from("id,gold\n0,a\n0,b\n")).stderr).toMatch(/line 3: The id "0" has another label/);
    expect((await from("key,gold\n0,a\n")).stderr).toMatch(/no column `id`.*--id: key, gold/);
  });

  test("is joined by row number if the rows have no ids, even where a label equals its row's number", async () => {
    const at = scratch();
    const out = at("results.jsonl", toJsonLines([1, 2].map((id) => line(id, { gold: "1" }, { status: id * 3 }))));
    const { gold } = await reportOn(out, "--gold", "gold", "--gold-from", at("g.csv", "gold\n3\n6\n"));
    expect(gold).toMatchObject({ correct: 2, labelled: 2 });
  });
});

describe("accuracy", () => {
  const pairs = [...Array(6).fill(["a", "a"]), ...Array(3).fill(["b", "a"]), ["b", NO_PAYLOAD]];

  test("comes with Wilson's interval, precision and recall, and a finding when wrong answers lead", async () => {
    const { gold, findings } = await reportOn(write(pairs), "--gold", "gold");
    expect(gold).toMatchObject({ accuracy: 0.6, interval: near(0.3127, 0.8318) });
    expect(gold.labels).toEqual({
      a: { support: 6, predicted: 9, precision: 6 / 9, recall: 1 },
      b: { support: 4, predicted: 0, precision: null, recall: 0 },
    });
    expect(findings).toMatchObject([
      { kind: "wrong_answer", runs: 3 },
      { kind: "refusal", runs: 1 },
    ]);
  });

  test.for([
    ["0.6", 0],
    ["61%", 4],
    ["60", 2],
  ])("against --min-accuracy %s exits with %i", async ([least, code]) => {
    expect((await finial(["report", write(pairs), "--gold", "gold", "--min-accuracy", least])).code).toBe(code);
  });

  test("can be a scorer's, for which only a full score is right", async () => {
    const at = scratch();
    const out = write([
      [1, 1],
      [1, 0.5],
      [1, NO_PAYLOAD],
    ]);
    const scorer = at("score.ts", "export default async ({ run }): Promise<number> => run.payload?.status ?? false;");
    const { code, stdout } = await finial(["report", out, "--score", scorer, "--min-accuracy", "0.6", "--json"]);
    expect([code, JSON.parse(stdout).score]).toMatchObject([4, { mean: 0.5, right: 1, rows: 3 }]);
    expect(idsIn((await finial(["show", out, "--wrong", "--score", scorer])).stdout)).toEqual(["1", "2"]);
    const careless = at("careless.mjs", "export default ({ run }) => run.payload?.status;");
    expect((await finial(["report", out, "--score", careless])).stderr).toMatch(
      /id "2", returned undefined.*no payload/,
    );
  });
});

describe("--against", () => {
  const file = (isRight, length, gold = "a") =>
    write(Array.from({ length }, (_, id) => [gold, isRight(id) ? "a" : "b"]));

  test("pairs rows by id, holds both to this file's labels, and gives the paired interval", async () => {
    const [here, other] = [file((id) => id >= 2, 100), file((id) => id < 2 || id >= 14, 103, "stale")];
    const { comparison } = await reportOn(here, "--against", other, "--gold", "gold");
    expect(comparison).toMatchObject({
      ...{ rows: 100, onlyHere: 0, onlyOther: 3, fixed: 12, broken: 2, difference: 0.1, couldBeChance: false },
      interval: near(0.0261, 0.17),
      ids: { broken: ["0", "1"] },
      other: { runs: 100, stops: { finish: 100 }, score: { mean: 0.88 } },
    });
  });

  test("says in words when a difference could be chance, and without labels which payloads differ", async () => {
    const args = ["report", file(() => true, 4), "--against", file((id) => id > 1, 3)];
    expect((await finial([...args, "--gold", "gold"])).stdout).toMatch(
      /1 id only here, 0 only.*\n.*\+66\.7.*could be chance/,
    );
    expect((await finial(args)).stdout).toMatch(/Different +2 payloads: 0, 1\n/);
  });
});

test("show --stop lists a row a line, whatever its text holds", async () => {
  const out = write([
    ["a", "x\ny\t\x1b[2J"],
    ["a", NO_PAYLOAD],
    ["a", "z"],
  ]);
  expect((await finial(["show", out, "--stop", "finish,stuck"])).stdout).toMatch(
    /^0\tfinish\tx y \\u001b\[2J\t\t.*\n2\tfinish\tz\t\t.*\n$/,
  );
  expect(JSON.parse((await finial(["show", out, "--stop", "refusal", "--json"])).stdout).id).toBe("1");
});
