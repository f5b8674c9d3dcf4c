import { randomBytes } from "node:crypto";
import { gzipSync } from "node:zlib";
import { strToU8, zipSync } from "fflate";
import { readRows } from "finial/dataset";
import { writeXlsx } from "hucre/xlsx";
import { afterEach, describe, expect, test, vi } from "vitest";
import { finial, inRepository, scratch } from "../support/files.ts";
import { collect, plainJob } from "../support/inputs.ts";
import { line, toJsonLines } from "../support/results.ts";

const fixture = (name) => inRepository(`spec/fixtures/values/${name}`);
const run = (path, prompt, options) => plainJob().go(readRows(path, options), { prompt });

vi.spyOn(process, "emitWarning").mockImplementation(() => {});
afterEach(() => vi.unstubAllEnvs());

const RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const relations = (targets) =>
  `<Relationships>${Object.entries(targets)
    .map(([type, target]) => `<Relationship Id="${type}" Type="${RELATIONS}/${type}" Target="${target}"/>`)
    .join("")}</Relationships>`;

/** The bytes of a workbook with this XML for its rows. The style 1 has the number format `format`. */
function workbookOf(rows, { format = "General", strings = ["first"], before = "", after = "", sheets = 1 } = {}) {
  const parts = {
    "[Content_Types].xml": "<Types/>",
    "_rels/.rels": relations({ officeDocument: "xl/workbook.xml" }),
    "xl/_rels/workbook.xml.rels": relations({
      worksheet: "sheet.xml",
      styles: "styles.xml",
      sharedStrings: "sharedStrings.xml",
    }),
    "xl/workbook.xml": `<workbook xmlns:r="${RELATIONS}"><sheets>${'<sheet name="S" sheetId="1" r:id="worksheet"/>'.repeat(sheets)}</sheets></workbook>`,
    "xl/styles.xml": `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="${format}"/></numFmts><cellXfs><xf numFmtId="0"/><xf numFmtId="164"/><xf numFmtId="71"/></cellXfs></styleSheet>`,
    "xl/sharedStrings.xml": `<sst>${strings.map((text) => `<si><t>${text}</t></si>`).join("")}</sst>`,
    "xl/sheet.xml": `<worksheet>${before}<sheetData>${rows}</sheetData>${after}</worksheet>`,
  };
  return Buffer.from(zipSync(Object.fromEntries(Object.entries(parts).map(([name, xml]) => [name, strToU8(xml)]))));
}

/** Changes the unpacked size that the archive's directory gives for its last part, which is the sheet. */
function withSheetSize(bytes, size) {
  bytes.writeUInt32LE(size, bytes.lastIndexOf("PK\x01\x02") + 24);
  return bytes;
}

const workbook = (rows, options) => scratch()("a.xlsx", workbookOf(rows, options));
const row = (...cells) => `<row>${cells.join("")}</row>`;
const text = (xml) => `<c t="inlineStr"><is><t>${xml}</t></is></c>`;
const typed = (type, value) => `<c t="${type}"><v>${value}</v></c>`;
const styled = (value) => `<c s="1"><v>${value}</v></c>`;
const HEADER = row(text("id"), text("text"), text("note"));

describe("a cell, here without an address,", () => {
  const SMILE = "&#x1F600; &#128512; &amp;lt;";
  const CDATA = '<![CDATA[a <c r="A1"/> & b]]>';

  test.for([
    ["emoji as character references", text(SMILE), "😀 😀 &lt;"],
    ["shared emoji", typed("s", 0), "😀 😀 &lt;", { strings: [SMILE] }],
    ["CDATA", text(CDATA), 'a <c r="A1"/> & b'],
    ["CDATA with the end of a cell in it", text("<![CDATA[</c><c r='A1'>]]>"), "</c><c r='A1'>"],
    ["shared CDATA", typed("s", 0), 'a <c r="A1"/> & b', { strings: [CDATA] }],
    ["nothing, in the type of shared text", '<c t="s"/>', ""],
    ["an empty value, in the type of a boolean", '<c t="b">\n<v></v>\n</c>', ""],
    ["a formula whose result is empty text", '<c t="str"><f>""</f><v></v></c>', ""],
    ["text that looks like an error", text("#N/A"), "#N/A"],
    ["an integer of 19 digits", typed("n", "1234567890123456789"), "1234567890123456789"],
    ["such an integer from a formula", "<c><f>A1</f><v>1234567890123456789</v></c>", "1234567890123456789"],
    ["an ISO date alone", typed("d", "2024-03-01"), "2024-03-01"],
    ["an ISO date", typed("d", "2024-03-01T00:00:00"), "2024-03-01"],
    ["an ISO date and time", typed("d", "2024-03-01T23:30:00.000Z"), "2024-03-01T23:30:00"],
    ["an ISO date with a zone", typed("d", "2024-03-01T23:30:00+02:00"), "2024-03-01T21:30:00"],
    ["an ISO date with microseconds", typed("d", "2024-03-01T00:00:00.000000"), "2024-03-01"],
    ["an ISO time", typed("d", "1899-12-30T09:30:00"), "09:30:00"],
    ["a date in the format yyyymmdd", styled(45352), "2024-03-01", { format: "yyyymmdd" }],
    ["a time in the format hhmm", styled(0.354166666666667), "08:30:00", { format: "hhmm" }],
    ["a date that shows only its month", styled(45000), "2023-03-15", { format: "m&quot;月&quot;" }],
    ["a date that shows only its era", styled(45000), "2023-03-15", { format: "[$-411]ggge" }],
    ["a date in a built-in Thai format", '<c s="2"><v>45000</v></c>', "2023-03-15"],
    ["a price with letters after it", styled(12.5), "12.5", { format: "0.00 USD" }],
    ["a number of days", styled(3), "3", { format: "[Red]&quot;days:&quot; 0\\d" }],
    ["millions", styled(2e6), "2000000", { format: "0.0,,M" }],
    ["a boolean", typed("b", 1), "true"],
    ["an escaped line break", text("a_x000D_\nb _x005F_x0041_"), "a\nb _x0041_"],
    ["text, and how to pronounce it", text("東京</t><rPh><t>トウキョウ</t></rPh><t>"), "東京"],
    ["a namespace prefix", '<x:c t="str"><x:v>a</x:v></x:c>', "a"],
    ["a duration of 60 days and a half", styled(60.5), "1452:00:00", { format: "[h]:mm" }],
    ["a price in shekels", styled(12.5), "12.5", { format: "[$₪-40D] #,##0.00" }],
    ["a number that is too large for a date", styled(1e12), "########", { format: "yyyy-mm-dd" }],
  ])("may hold %s, in any time zone", async ([, cell, expected, options]) => {
    const path = workbook(HEADER + row(text("a"), cell, text("n")), options);
    for (const zone of ["Asia/Tokyo", "America/Los_Angeles"]) {
      vi.stubEnv("TZ", zone);
      expect(await collect(readRows(path))).toEqual([{ id: "a", text: expected, note: "n" }]);
    }
  });

  test.for(["#N/A", "#DIV/0!", "#SPILL!"])("with %s reports its row only if the job uses it", async (error) => {
    const rows = [row(text("a"), typed("e", error)), row(text("b"), text("x"), typed("e", error))];
    const { prompts, problems, lines } = await run(workbook(HEADER + rows.join("")), "Say {text}");
    expect([prompts, lines[0].row.note]).toEqual([{ b: "Say x" }, ""]);
    expect(problems).toEqual([expect.stringContaining(`line 2: \`text\` holds the error ${error}.`)]);
  });

  test("with an error reports each row that it is merged over", async () => {
    const rows = HEADER + row(text("a"), typed("e", "#N/A")) + row(text("b")) + row(text("c"), text("x"));
    const path = workbook(rows, { after: '<mergeCells><mergeCell ref="B2:B3"/></mergeCells>' });
    const { prompts, problems } = await run(path, "Say {text}");
    expect([prompts, problems.length]).toEqual([{ c: "Say x" }, 2]);
  });
});

test("a far cell that has only a style does not count toward the size", async () => {
  const path = workbook(`${HEADER}${row(text("a"))}<row r="1048576"><c r="XFD1048576" s="1"/></row>`);
  expect(await collect(readRows(path))).toEqual([{ id: "a", text: "", note: "" }]);
});

test("a cell without an address keeps its place after an empty one that has one", async () => {
  const path = workbook(HEADER + row(text("a"), '<c r="B2" t="s"/>', text("n")));
  expect(await collect(readRows(path))).toEqual([{ id: "a", text: "", note: "n" }]);
});

test("a workbook is read in a program whose NODE_OPTIONS load other code", async () => {
  vi.stubEnv("NODE_OPTIONS", `--require ${JSON.stringify(scratch()("agent.cjs", 'console.log("Tracing is on")'))}`);
  expect(await collect(readRows(workbook(HEADER + row(text("a")))))).toHaveLength(1);
});

describe("a small file that would fill the memory is refused:", () => {
  const TOO_LARGE = /takes more than 5\d\d MB or \d seconds to read.*save the sheet as CSV/;
  const merges = `<mergeCells>${'<mergeCell ref="B2:B1000000"/>'.repeat(100_000)}</mergeCells>`;
  const columns = `<cols>${'<col min="1" max="16384" width="9"/>'.repeat(200_000)}</cols>`;
  const wideNames = Array.from({ length: 1000 }, (_, at) => text(`c${at}`));
  const lastRow = `<row r="1000000">${typed("n", 1)}</row>`;

  // These are read at the same time, because each can take all of its five seconds.
  test("workbooks that repeat a sheet, a column, a merge, or a wide header over short rows", async () => {
    const paths = [
      workbook(HEADER + lastRow, { sheets: 40 }),
      workbook(row(...wideNames) + row(typed("n", 1)).repeat(19_000)),
      workbook(HEADER, { before: columns }),
      workbook(HEADER + row(text("a"), text("b")) + lastRow, { after: merges }),
    ];
    await Promise.all(paths.map((path) => expect(collect(readRows(path))).rejects.toThrow(TOO_LARGE)));
  });

  test.for([
    ["unpacks past the limit", () => withSheetSize(workbookOf(row(text(randomBytes(250_000).toString("hex")))), 200e6)],
    ["repeats one long text", () => workbookOf(row(typed("s", 0)).repeat(600), { strings: ["a".repeat(1e6)] })],
  ])("a workbook that %s", async ([, bytes]) => {
    await expect(collect(readRows(scratch()("a.xlsx", bytes())))).rejects.toThrow(TOO_LARGE);
  });

  test("a workbook that unpacks to more than it says", async () => {
    const path = scratch()("a.xlsx", withSheetSize(workbookOf(HEADER.repeat(100)), 1000));
    await expect(collect(readRows(path))).rejects.toThrow(/is damaged.*a sheet is cut off/);
  });

  test("a gzip file that unpacks to gigabytes", async () => {
    const path = scratch()("a.csv.gz", Buffer.concat(Array(5000).fill(gzipSync(Buffer.alloc(1e6, "a\n")))));
    await expect(collect(readRows(path))).rejects.toThrow("expands past 100 MB");
  });
});

test("text that is exported to a workbook comes back as it was", async () => {
  const texts = ["#N/A", "#DIV/0!", "=1+1", " a\tb\n", "\x1b\x7f\uffff\ufffd", "_x0041_", "😀 <&>", "007"];
  const at = scratch();
  const lines = texts.map((text, id) => line(id, { text }, { status: "resolved" }));
  await finial(["export", at("results.jsonl", toJsonLines(lines)), "--out", at("a.xlsx")]);
  expect((await collect(readRows(at("a.xlsx")))).map(({ text }) => text)).toEqual(texts);
});

test("of several sheets, the only one with the needed columns is read", async () => {
  const sheets = [
    { name: "Read me", rows: [["Exported on Monday."]] },
    {
      name: "Tickets",
      rows: [
        ["id", "text"],
        ["a", "Hello"],
      ],
    },
    {
      name: "Agents",
      rows: [
        ["id", "name"],
        ["x", "Ann"],
      ],
    },
  ];
  const path = scratch()("a.xlsx", await writeXlsx({ sheets }));
  expect((await run(path, "Say {text}")).prompts).toEqual({ a: "Say Hello" });
  await expect(run(path, "Say {id}")).rejects.toThrow("has several sheets");
});

test("a comment, a picture and a sheet that is only a chart are passed over", async () => {
  expect(await collect(readRows(fixture("chart.xlsx")))).toEqual([{ text: "a", n: "1" }]);
});

describe("a workbook", () => {
  const layouts = fixture("layouts.xlsx");

  test("a merged cell is in every row and column that it covers, unless it spans the table", async () => {
    const { prompts } = await run(layouts, "{team}|{text}", { sheet: "Down" });
    expect(prompts).toEqual({ 1: "Billing|a", 2: "Billing|b", 3: "Billing|c", 4: "n/a|n/a", "A note": "|" });
  });

  test.for(["Header", "Header across"])("a header of two rows is one header: %s", async (sheet) => {
    const row = { id: "1", name: "A", "Billing.city": "B", carrier: "C", "Shipping.city": "D", text: "a" };
    expect(await collect(readRows(layouts, { sheet }))).toEqual([row]);
    expect((await run(layouts, "{text}", { sheet })).prompts).toEqual({ 1: "a" });
    expect((await run(layouts, "{text}{name}{shipping.city}", { sheet })).prompts).toEqual({ 1: "aAD" });
  });

  test("merged cells in the first rows of data are not taken for a header", async () => {
    const sheet = "Unnamed groups";
    expect((await run(layouts, "{text}", { sheet })).prompts).toEqual({ 1: "a", 2: "b" });
    expect(await collect(readRows(layouts, { sheet }))).toMatchObject([{ text: "a" }, { text: "b" }]);
  });

  test("a formula that was never calculated is reported where it is used", async () => {
    const { prompts, problems } = await run(layouts, "Text: {text}", { sheet: "Formulas" });
    expect(prompts).toEqual({ 1: "Text: a" });
    expect(problems.join("\n")).toMatch(
      /line 3: `text` holds a formula that has never been calculated.*\n.*line 4: `text` holds a formula/,
    );
    await expect(run(layouts, "{text}", { sheet: "Formula header" })).rejects.toThrow("never been calculated");
  });

  test("a hidden sheet is read only if it is asked for", async () => {
    expect(await collect(readRows(fixture("times.xlsx"), { sheet: 1 }))).toEqual([{ status: "open" }]);
  });

  test("an empty row far past Excel's last costs nothing", async () => {
    expect(await collect(readRows(fixture("far-row.xlsx")))).toEqual([{ text: "1" }]);
  });

  test("a stray cell in the far corner is named as the likely cause of a refusal", async () => {
    await expect(collect(readRows(fixture("far-cell.xlsx")))).rejects.toThrow(/20 million cells.*stray cell/);
  });
});
