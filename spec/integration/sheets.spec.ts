// Sheets that go through a real LibreOffice, and decisions that real processes write side by side.

import { readFileSync } from "node:fs";
import { strFromU8, strToU8, unzipSync, zipSync } from "fflate";
import Papa from "papaparse";
import { expect, test } from "vitest";
import { answer, INVOICE, job, pick, readCsv, review, tickets } from "../review/review.ts";
import { launch, startFinial } from "../support/files.ts";
import { line } from "../support/results.ts";

const TEXTS = [
  ...["007", "2024-03-01", "3-4", "1/2", "12.50", "123456789012345678", "1e5", "09:30", "50%", "$5", "MARCH1", "true"],
  ...["=1+1", "+49301", "-x", "'007", "a;=1+1", "#N/A", "Zoë 😀 東京", "two\nlines", "\ufffd\uffff", "_x0041_", "Acme"],
];
const NUMBERS = [0.1 + 0.2, 1_234_567.891, 1e21, 1e-7, 12.5, 1.234, 123_456_789_012_345, -3];
const LINES = TEXTS.map((text, at) => {
  const payload = { ...INVOICE, vendor: text, total: NUMBERS[at % NUMBERS.length], kind: "01", due: "2024-03-01" };
  return line(text.replace("\n", " "), { text, line: `Line ${at}` }, payload, { position: at + 1 });
});
const AS_CSV = "csv:Text - txt - csv (StarCalc):44,34,76";
const detecting = (locale) => `--infilter=CSV:44,34,76,1,,${locale},false,true`;

/** Stands in for typing: 007 becomes 7, and Acme becomes a date. */
function edited(path, lines) {
  const change = (text) => text.replace(/Acme(?![\s\S]*Acme)/, "2024-05-06");
  if (path.endsWith(".csv")) return change(readFileSync(path, "utf8").replace(/(Line 0,"'01",)"'007"/, "$17"));
  const files = unzipSync(readFileSync(path));
  const cells = strFromU8(files["xl/worksheets/sheet1.xml"]);
  const retype = (xml, [cell, text]) =>
    xml.replace(
      new RegExp(`(<c r="${cell}")[^>]*?( s="\\d+")[^>]*>.*?</c>`),
      `$1$2 t="inlineStr"><is><t>${text}</t></is></c>`,
    );
  const typed = [
    [`E${lines.indexOf("Line 0") + 2}`, "7"],
    [`E${lines.indexOf(`Line ${TEXTS.indexOf("Acme")}`) + 2}`, "2024-05-06"],
  ].reduce(retype, cells);
  return zipSync({ ...files, "xl/worksheets/sheet1.xml": strToU8(typed) });
}

test.each([
  ["xlsx", "xlsx", []],
  ["xlsx", AS_CSV, []],
  ["csv", "csv", []],
  ["csv", "xlsx", []],
  ["csv", AS_CSV, [detecting(1033)]],
  ["csv", "xlsx", [detecting(1031)]],
])("from .%s to %s %j, LibreOffice edits nothing, and keeps every real edit", async (from, to, flags) => {
  const { at, sheet, mergeFiles } = await review(LINES);
  await sheet(`sheet.${from}`);
  const lines = readCsv(at("review.csv")).map(({ line }) => line);
  const sheets = [at(`sheet.${from}`), at(`edited.${from}`, edited(at(`sheet.${from}`), lines))];
  const profile = `-env:UserInstallation=file://${at("profile")}`;
  await launch("soffice", [profile, "--headless", ...flags, "--convert-to", to, "--outdir", at("back"), ...sheets])
    .ended;
  const back = (name) => mergeFiles([at(`back/${name}.${to.split(":")[0]}`)]);

  expect((await back("sheet")).stderr).toContain(`0 rows edited, 0 confirmed, 0 unsure, and ${TEXTS.length} untouched`);
  const { labels, stderr } = await back("edited");
  expect(
    labels &&
      pick(
        labels.filter(({ source }) => source === "person"),
        "id",
        "payload.vendor",
      ),
    stderr,
  ).toEqual([
    ["007", "7"],
    ["Acme", "2024-05-06"],
  ]);
});

test("no decision is lost to processes that write at once, nor to one that is killed", async () => {
  const { at, results, waiting, call, decisions } = job(tickets(2000));
  const rows = (await waiting("--overall-accuracy", "0.9999")).map(answer);
  const parts = Array.from({ length: 32 }, (_, part) =>
    at(`${part}.csv`, Papa.unparse(rows.slice(part * 50, part * 50 + 50))),
  );
  const start = (paths) => startFinial(["review", results, ...paths.flatMap((path) => ["--corrections", path])]);
  const [killed, ...others] = [0, 8, 16, 24].map((first) => start(parts.slice(first, first + 8)));
  killed.child.stderr.once("data", () => killed.child.kill("SIGKILL"));
  const [{ stderr }, ...ended] = await Promise.all([killed, ...others].map(({ ended }) => ended));
  expect(ended.map(({ code }) => code)).toEqual([0, 0, 0]);
  expect((await call()).decided).toBeGreaterThanOrEqual(1200 + 50 * stderr.match(/50 rows edited/g).length);

  await start(parts).ended;
  expect((await call()).decided).toBe(1600);
  expect(readFileSync(decisions, "utf8").match(/"type":"decision".*\}$/gm)).toHaveLength(1600);
});
