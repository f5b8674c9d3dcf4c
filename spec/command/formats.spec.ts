import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { finial, inRepository, linesOf, scratch, startFinial } from "../support/files.ts";

const fixture = (name) => readFileSync(inRepository(`spec/fixtures/tables/${name}`));

function pipeInto(args, content) {
  const { child, ended } = startFinial(args);
  child.stdin.end(content);
  return ended;
}

/** Runs the shop agent on the content, as a file of that name or, for `-`, on standard input. */
async function read(name, content, prompt, ...flags) {
  const at = scratch();
  const [input, out] = [name === "-" ? name : at(name, content), at("results.jsonl", "")];
  const args = ["run", "spec/support/shop-agent.mjs", input, "--out", out, "--prompt", prompt, ...flags];
  const { code, stderr } = await (name === "-" ? pipeInto(args, content) : finial(args));
  return {
    code,
    stderr,
    prompts: Object.fromEntries(linesOf(out).map(({ id, run }) => [id, run.messages[0].content])),
  };
}

const CSV = `id,text,day,at,price
1234567890123456789,"Café, ""now""",2024-03-01,2024-03-01T09:30:07,1.1
2,"two\nlines",,2024-12-31T23:59:59,-3`;
const ARRAY = `[{"id": 1234567890123456789, "text": "Café, \\"now\\"", "day": "2024-03-01", "at": "2024-03-01T09:30:07", "price": 1.1},
  {"id": 2, "text": "two\\nlines", "day": null, "at": "2024-12-31T23:59:59", "price": -3}\n]\n`;

test.for([
  ["a.csv.gz", gzipSync(CSV)],
  ["a.json", ARRAY],
  ["-", CSV],
  ["a.xlsx", fixture("tickets.xlsx"), "--sheet", "tickets"],
  ["a.parquet", fixture("tickets.parquet")],
])("the same table gives the same prompts as %s", async ([name, content, ...flags]) => {
  expect(await read(name, content, "{text}|{day}|{at}|{price}", ...flags)).toMatchObject({
    code: 0,
    prompts: {
      "1234567890123456789": 'Café, "now"|2024-03-01|2024-03-01T09:30:07|1.1',
      2: "two\nlines||2024-12-31T23:59:59|-3",
    },
  });
});

test("dots reach into a row, and a decimal id keeps its digits", async () => {
  const { prompts } = await read("a.parquet", fixture("tickets.parquet"), "{User.Name} {user.tags}", "--id", "account");
  expect(prompts).toEqual({ "12345678901234567890123": 'Ann ["x"]', "-7": "Bo []" });
});

test("a JSON array is read item by item, across chunks, and a bad item costs only itself", async () => {
  const long = '\\"],{'.repeat(40_000);
  const items = [{ user: { name: long } }, 7, { user: { nick: "x" } }, { "user.name": "flat", user: { name: "deep" } }];
  const { prompts, stderr } = await read("-", JSON.stringify(items), "{user.name}");
  expect(prompts).toEqual({ 1: long, 4: "flat" });
  expect(stderr).toMatch(/standard input, item 2 on line 1: A row must.*\n.*item 3.*missing. `user` has: nick/);
});

describe("a file is refused before any request", () => {
  const megabyte = gzipSync(Buffer.alloc(1e6, "\n"));
  test.for([
    [/line 2: The JSON array never ends/, "a.json", ARRAY.slice(0, -20)],
    [/is damaged, or is not gzip/, "a.csv.gz", gzipSync(CSV).subarray(0, -9)],
    [/expands past 100 MB/, "a.csv.gz", Buffer.concat(Array(200).fill(megabyte))],
    [/several sheets. Choose one with --sheet: "Notes", "Tickets"/, "a.xlsx", fixture("tickets.xlsx")],
    [/line 2: The number in `id` has lost digits/, "a.xlsx", fixture("tickets.xlsx"), "--sheet", "1"],
    [/has more than 20 million cells/, "a.xlsx", fixture("stray-cell.xlsx")],
    [/is damaged, or is not Parquet/, "a.parquet", fixture("tickets.parquet").subarray(0, -20)],
    [/standard input is Parquet/, "-", fixture("tickets.parquet")],
  ])("%s", async ([message, name, content, ...flags]) => {
    expect(await read(name, content, "{text}", ...flags)).toEqual({
      code: 1,
      stderr: expect.stringMatching(message),
      prompts: {},
    });
  });
});

test("--env-file is loaded before the agent, and likely slips get a warning", async () => {
  const at = scratch();
  const flags = ["--out", at("labels.csv"), "--prompt", "A\\n{text}", "--env-file", at(".env", `EFFECTS=${at("log")}`)];
  const { code, stderr } = await startFinial(["run", "spec/support/shop-agent.mjs", at("a.csv", "text\nhi"), ...flags])
    .ended;
  expect([code, readFileSync(at("log"), "utf8")]).toEqual([0, "A\\nhi\n"]);
  expect(stderr).toMatch(/labels.csv will hold JSON Lines.*finial export.*\n.*a backslash and an n. For a line break/);
});
