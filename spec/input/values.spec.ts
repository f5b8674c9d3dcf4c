import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { fileBlock, readRows } from "finial/dataset";
import { afterEach, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { documentFixture, imageBlock } from "../support/documents.ts";
import { inRepository, scratch } from "../support/files.ts";
import { collect, plainJob } from "../support/inputs.ts";

const fixture = (name) => inRepository(`spec/fixtures/values/${name}`);
const EXPECTED = JSON.parse(readFileSync(fixture("expected.json"), "utf8"));
const run = (path, prompt, options) => plainJob().go(readRows(path, options), { prompt });

const warnings = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
afterEach(() => warnings.mockClear());

test.for(Object.keys(EXPECTED))("%s has the values that pyarrow or openpyxl reads", async (name) => {
  expect(await collect(readRows(fixture(name)))).toEqual(EXPECTED[name]);
});

describe("Parquet", () => {
  test("a Hugging Face label is its name, also in a list, and -1 is no label", async () => {
    expect(await collect(readRows(fixture("labels.parquet")))).toEqual([
      { text: "a", label: "resolved", tags: ["NAME", "O"], spans: [{ kind: "when" }] },
      { text: "b", label: null, tags: [], spans: [] },
    ]);
  });

  test("an interval is ISO 8601 text", async () => {
    expect(await collect(readRows(fixture("interval.parquet")))).toEqual([{ text: "a", wait: "P1M2DT3.5S" }]);
  });

  test("a large unused column is left out, with a warning, and a small one is kept for the report", async () => {
    const { lines, problems } = await run(fixture("media.parquet"), "{id}");
    expect([problems, lines.map(({ row }) => row.label)]).toEqual([[], ["x", "y"]]);
    expect(Object.keys(lines[0].row)).toEqual(["id", "label", "image", "file"]);
    expect(lines[0].row.file).toMatch(/^\(981 bytes, SHA-256 \w{16}\)$/);
    expect(warnings.mock.calls.join()).toMatch(/`blob` is left out.*`log` is left out/);
  });

  test("that holds for the columns that an `input` schema does not name", async () => {
    const job = plainJob({ input: z.object({ label: z.string() }), prompt: ({ label }) => label });
    const { prompts, lines } = await job.go(readRows(fixture("media.parquet")));
    expect([prompts, JSON.stringify(lines[0].run.input).length < 200]).toEqual([{ a: "x", b: "y" }, true]);
  });

  test("a damaged column matters only if it is used", async () => {
    const path = fixture("broken-column.parquet");
    expect((await run(path, "{text}")).lines[0].row).toEqual({ text: "a", label: "x" });
    await expect(run(path, "{broken}")).rejects.toThrow("The column `broken` is damaged");
  });

  test("bytes that are not text are reported, and never garbled", async () => {
    const { prompts, problems } = await run(fixture("media.parquet"), "{file}");
    expect([prompts, problems]).toEqual([{ b: "Plain text." }, [expect.stringMatching(/row 1: `file` holds bytes/)]]);
  });

  test("in code, such a cell is bytes, which fileBlock takes", async () => {
    const [{ image }] = await collect(readRows(fixture("media.parquet")));
    expect(await fileBlock(image.bytes)).toEqual(imageBlock(documentFixture("image.png")));
  });
});

describe("text", () => {
  const file = (name, content) => scratch()(name, content);

  test("a last row that nests very deep costs only itself", async () => {
    const deep = `{"text":"b","more":${"[".repeat(10_000)}${"]".repeat(10_000)}}`;
    const { prompts, problems } = await run(file("a.jsonl", `{"text":"a"}\n${deep}`), "{text}");
    expect([prompts, problems]).toEqual([{ 1: "a" }, [expect.stringContaining("line 2: The row nests deeper")]]);
  });

  test.for([
    ["columns", '{"id":{"0":1,"1":2},"text":{"0":"a","1":"b"}}'],
    ["columns, with a named index", '{"text":{"x":"a","y":"b"},"label":{"x":1,"y":2}}'],
    ["columns, past the limit on a row", `{"text":{"0":"${"a".repeat(4_200_000)}","1":"b"}}`],
    ["index", '{"0":{"id":1,"text":"a"},"1":{"id":2,"text":"b"}}'],
    ["split", '{"columns":["text"],"index":[0],"data":[["a"]]}\n'],
    ["lists", '{"id":[1,2],"text":["a","b"]}'],
  ])("a whole table in one JSON object is refused: pandas' %s", async ([, content]) => {
    await expect(run(file("a.json", content), "{text}")).rejects.toThrow(/holds a whole table.*orient="records"/);
  });

  test("real rows of that shape are read", async () => {
    const row = '{"text":["a","b"],"tags":[1,2]}\n';
    expect(await collect(readRows(file("a.jsonl", row)))).toHaveLength(1);
    expect(await collect(readRows(file("a.json", `${row}\n${row}`)))).toHaveLength(2);
  });

  test.for([
    ["a.arrow", "ARROW1\0\0\xff", /is an Arrow file.*Parquet/],
    ["a.bin", "\xff\xff\xff\xff\x78\0\0\0", /is an Arrow file/],
    ["a.csv", "%PDF-1.7\n%\xe2\xe3", /is a PDF/],
    ["a.jsonl.zst", "\x28\xb5\x2f\xfd\x24", /is compressed in another way/],
    ["a.db", "SQLite format 3\0", /is a database/],
    ["a.csv", "\xd2\xe5\xea\xf1\xf2\n\xd2", /not UTF-8 text.*--encoding/],
  ])("a file that is not a table is called what it is: %s", async ([name, bytes, message]) => {
    await expect(collect(readRows(file(name, Buffer.from(bytes, "latin1"))))).rejects.toThrow(message);
  });

  test("a replacement character that a gzip file really holds is text like any other", async () => {
    expect(await collect(readRows(file("a.csv.gz", gzipSync("text\na\ufffdb\n"))))).toEqual([{ text: "a\ufffdb" }]);
  });

  test("an apostrophe is removed only from finial's own export", async () => {
    const exported = await collect(readRows(file("a.csv", "id,text,n,stop,costUsd\n'-3xK9,'tis,'-5,finish,0\n")));
    expect(exported).toMatchObject([{ id: "-3xK9", text: "'tis", n: "'-5" }]);
    expect(await collect(readRows(file("a.csv", "id\n'-3xK9\n")))).toEqual([{ id: "'-3xK9" }]);
  });

  test.for([
    ["Tickets\nname,text\nAnn,a\n", { name: "Ann", text: "a" }],
    ["Tickets;;\n;;\nname;text;n\nAnn;a;1\n", { name: "Ann", text: "a", n: "1" }],
    ["Tickets, March\n\nid,text\n1,a\n", { id: "1", text: "a" }],
    ["Ticket,,Source\nid,text,lang\n1,a,en\n", { id: "1", text: "a", lang: "en" }],
    ["Report,March\n\nid,text\n1,a\n", { id: "1", text: "a" }],
    ["Tickets\ntext,2024,#\na,b,c\n", { text: "a", 2024: "b", "#": "c" }],
    ["lang,text\nid,halo\nen,hi\n", { lang: "id", text: "halo" }],
    ["text\nSale|Shop\nHello\nBye\n", { text: "Sale|Shop" }],
    [",text\n0,a\n", { "column 1": "0", text: "a" }],
    ["text\nHello, you\nBye, you\n", { text: "Hello, you" }],
  ])("with no column to look for, the header is found by its shape: %#", async ([content, row]) => {
    expect((await collect(readRows(file("a.csv", content))))[0]).toEqual(row);
  });

  test("a repeated column name stops nothing if the job does not use it", async () => {
    const { lines } = await run(file("a.csv", "note,text,Note\na,b,c\nnote,text,Note\n"), "{text}");
    expect(lines.map(({ row }) => row)).toEqual([{ note: "a", text: "b", "Note (2)": "c" }]);
  });

  test("a results file is known as one whatever its first line holds", async () => {
    const { go, out } = plainJob();
    await go([{ text: `\ufffd${"long ".repeat(500_000)}` }], { prompt: "{text}" });
    expect((await run(out, "{run.payload.answer}")).prompts).toEqual({ 1: "Done." });
  });

  test("in a loop of one's own, a malformed row throws with its line", async () => {
    await expect(collect(readRows(file("a.csv", "id,text\n1,a,b\n")))).rejects.toThrow(/a.csv, line 2: The row has 3/);
  });
});
