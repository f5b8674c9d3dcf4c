import { describe, expect, test } from "vitest";
import { finial, linesOf, scratch } from "../support/files.ts";

async function read(name, content, ...flags) {
  const at = scratch();
  const out = at("results.jsonl", "");
  const { code, stderr } = await finial([
    "run",
    "spec/support/shop-agent.mjs",
    at(name, content),
    "--out",
    out,
    "--prompt",
    "{text}",
    ...flags,
  ]);
  const prompts = Object.fromEntries(linesOf(out).map(({ id, run }) => [id, run.messages[0].content]));
  return { code, stderr, prompts };
}

const PROMPTS = { "007": 'Café, "now"', b: "two\nlines; here" };
const CSV = 'id,text\n007,"Café, ""now"""\nb,"two\nlines; here"\n';
const LONG = "x".repeat(2_100_000);
const SEMICOLONS = 'id;text\n007;"Café, ""now"""\nb;"two\nlines; here"\n';
const JSONL = Object.entries(PROMPTS).map(([id, text]) => JSON.stringify({ ID: id, Text: text }));

describe("a file reads like a clean one", () => {
  test.for([
    ["as Excel saves UTF-8", "a.csv", `\ufeff${CSV.replaceAll("\n", "\r\n")},\r\n,\r\n`],
    [
      "with a title, blank rows and another case",
      "a.csv",
      `Tickets, March\n,,\n\n${CSV.replace("id,text", "ID, Text,,\n")}`,
    ],
    ["under a title that is a column's name", "a.csv", `Text\n${CSV}`],
    [
      "with a line break in a column's name",
      "a.csv",
      'id,"Long\nname",text\n007,,"Café, ""now"""\nb,,"two\nlines; here"\n',
    ],
    ["typed with spaces before its quotes", "a.csv", CSV.replace("id,", "id, ").replace(/(7|b),/g, "$1, ")],
    ["under an export's notes", "a.csv", `Exported by,Ann\nDate,2024-01-01\n${CSV}`],
    ["with semicolons and a sep line", "a.csv", `sep=;\n${SEMICOLONS}`],
    ["as Excel saves Unicode text", "a.txt", Buffer.from(`\ufeff${SEMICOLONS.replace(/;(?! )/g, "\t")}`, "utf16le")],
    ["with old Mac line ends and none at the end", "a.csv", CSV.trim().replaceAll("\n", "\r")],
    ["in a named encoding", "a.csv", Buffer.from(CSV, "latin1"), "--encoding", "windows-1252"],
    ["as JSON Lines from Windows", "a.txt", `\ufeff${JSONL.join("\r\n\r\n")}`],
  ])("%s", async ([, ...file]) => {
    expect(await read(...file)).toMatchObject({ code: 0, prompts: PROMPTS });
  });

  test("with 64-bit integers in JSON Lines, digit for digit", async () => {
    const lines = [
      '{"id":1234567890123456789,"text":[-9007199254740993,9007199254740991,0.12345678901234566,1e21]}',
      `{"id":1234567890123456788,"text":"\\" 1234567890123456789${"\\n".repeat(1_900_000)}"}`,
    ];
    const { prompts } = await read("a.jsonl", lines.join("\n"));
    expect(prompts["1234567890123456789"]).toBe('["-9007199254740993",9007199254740991,0.12345678901234566,1e+21]');
    expect(prompts["1234567890123456788"].trim()).toBe('" 1234567890123456789');
  });

  test("with one column, whose commas are text", async () => {
    expect((await read("a.csv", 'text\nHello, you\n"Bye, ""you"""\n')).prompts).toEqual({
      1: "Hello, you",
      2: 'Bye, "you"',
    });
  });

  test.for([
    ['a\t"Best TV\tpos\nb\t"Stop" it\tneg\nc\t"Hm\tneg\n', { a: '"Best TV', b: '"Stop" it', c: '"Hm' }, /^3\/3/],
    ['a\t"if x:\n\t\tstop"\tpos\n', { a: "if x:\n\t\tstop" }, /^1\/1/],
    ['a\t"Best TV\tpos\nb\t55"\tneu\nc\tfine\tpos\n', { c: "fine" }, /lines 2 to 3: .*one row or as several/],
  ])("as TSV with quotes that span lines, unless that is ambiguous: %#", async ([rows, prompts, message]) => {
    expect(await read("a.tsv", `id\ttext\tlabel\n${rows}`)).toEqual({
      code: expect.any(Number),
      prompts,
      stderr: expect.stringMatching(message),
    });
  });

  test("with one column, whose name turns up in a row", async () => {
    expect(Object.values((await read("a.csv", "text\nHi\nText, as asked\n")).prompts)).toEqual([
      "Hi",
      "Text, as asked",
    ]);
  });

  test("as TSV that quotes nothing", async () => {
    expect((await read("a.tsv", 'id\ttext\na\t"Stop" it says\nb\t5" disk\n')).prompts).toEqual({
      a: '"Stop" it says',
      b: '5" disk',
    });
  });
});

describe("a fault is reported with its line and cause", () => {
  test("in a table, and the other rows run", async () => {
    const { code, stderr, prompts } = await read(
      "a.csv",
      'id,text\na,"x\ny"\nb,1,2\nc\na,again\nd,"a "b" c"\ne,fine\nf,"open\ng,too\n',
    );
    expect([code, prompts]).toEqual([1, { a: "x\ny", e: "fine", g: "too" }]);
    expect(stderr).toMatch(
      /line 4: The row has 3 cells.*\n.*line 5: The row has 1 cell.*\n.*line 6: .*duplicate.*\n.*line 7: A quote is out.*\n.*line 9: A quote is out/,
    );
  });

  test.for([
    ["to the end", "e,one\n\nf,two\n", { e: "one", f: "two" }],
    ["a quoted cell", 'e,"one, more"\nf,two\n', { e: "one, more", f: "two" }],
    ["a cell of two lines", 'e,one\nf,"two\nlines"\ng,three\n', { e: "one", f: "two\nlines", g: "three" }],
    ["another such row", 'e,one\nf,"17\\""\ng,three\n', { e: "one", g: "three" }],
    ["a quote that closes it", 'e,one\nf,two\ng,5",x\nh,four\n', { e: "one", f: "two", h: "four" }],
    ["more than a row may hold", `e,${LONG}\nf,${LONG}\ng,z\n`, { e: LONG, f: LONG, g: "z" }],
  ])("in a row whose quote stays open, and the rows after it run: %s", async ([, rows, expected]) => {
    const { stderr, prompts } = await read("a.csv", `id,text\nd,"The screen is 15\\""\n${rows}`);
    expect(prompts).toEqual(expected);
    expect(stderr).toContain("line 2: A quote is out of place");
  });

  test("in a cell of several lines, none of which is run as a row", async () => {
    const { stderr, prompts } = await read(
      "a.csv",
      'id,text\na,"Dear all\nHi, you\nIt broke\nSee\nthe "lid" here"\nb,fine\n',
    );
    expect([prompts, stderr]).toEqual([{ b: "fine" }, expect.stringContaining("lines 2 to 6: A quote is out")]);
  });

  test("in JSON Lines, without passing on control characters", async () => {
    const lines = [
      '{"id":1,"text":"ok"}',
      '{"id":2,\x1b[2J',
      '{"id":3}',
      "7",
      `{"id":5,"text":"${"x".repeat(4_100_000)}"}`,
      '{"id":6,"text":"ok"}',
    ];
    const { stderr, prompts } = await read("a.jsonl", lines.join("\n"));
    expect(prompts).toEqual({ 1: "ok", 6: "ok" });
    expect(stderr).toMatch(
      /line 2: It is not valid JSON.*\n.*line 3: .*`text` is missing.*\n.*line 4: .*\n.*line 5: .*4,000,000/,
    );
    expect(stderr).not.toContain("\x1b");
  });

  test.for([
    [/a.csv is not UTF-8.*--encoding/, "a.csv", Buffer.from(CSV, "latin1")],
    [/a.csv is not UTF-8.*--encoding/, "a.csv", Buffer.from("text\nCafé", "latin1")],
    [/a.csv is not UTF-8.*--encoding utf-16le/, "a.csv", Buffer.from(CSV, "utf16le")],
    [/line 2: There is no column `text`. The header has: id, body/, "a.csv", "Title\nid;body\n1;x\n"],
    [/line 1: There is no column `text`/, "a.csv", "id,kind,body\n1,image,hello\n2,text,hi\n3,image,yo\n"],
    [/line 2: The row has 3 cells, and the header names 2/, "a.csv", "id,text,\na,hi, there\n"],
    [/Two columns are named `text`/, "a.csv", "text,Text\na,b\n"],
    [/is one JSON document, but not an array/, "a.json", '{\n"rows": [{"text":"a"}]}'],
    [/is a workbook/, "a.xlsx", "PK\x03\x04\0\0"],
    [/is empty/, "a.csv", "\n"],
    [/lines 3 to \d+: The row is longer/, "a.csv", `id,text\na,x\nb,"open\n${"some more text\n".repeat(300_000)}`],
  ])("before any request: %s", async ([message, ...file]) => {
    expect(await read(...file)).toEqual({ code: 1, stderr: expect.stringMatching(message), prompts: {} });
  });
});
