import { extname } from "node:path";
import { isObject } from "../base/json.js";
import { isBlank, messageOf } from "../base/text.js";
import type { Source } from "../dataset/job.js";
import { MAX_ROW_LENGTH, TOO_LONG } from "../dataset/rows.js";
import { findHeader } from "./header.js";
import { type Line, readLines } from "./lines.js";
import { readTable } from "./table.js";

/** The header must be within this many lines of the start. */
const HEAD_LINES = 30;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|[-\d][-+.\deE]*/g;

/** The rows of a CSV, TSV or JSON Lines file. `needed` are the columns by which a table's header is known. */
export async function* readRows(
  path: string,
  needed: string[],
  encoding: string | undefined,
  notify?: (text: string) => void,
): AsyncGenerator<Source> {
  const lines = readLines(path, encoding);
  async function* all(): AsyncGenerator<Line> {
    yield* head;
    yield* lines;
  }
  const head: Line[] = [];
  try {
    while (head.length < HEAD_LINES) {
      const next = await lines.next();
      if (next.done) break;
      if (head.length > 0 || !isBlank(next.value.text)) head.push(next.value);
    }
    const opening = head[0]?.text.trimStart();
    if (opening === undefined) throw new Error(`${path} is empty.`);
    const extension = extname(path).toLowerCase();
    const isJson = /json/.test(extension) || (!/sv$/.test(extension) && /^[[{]/.test(opening));
    if ((isJson && /^(\[|\{\s*$)/.test(opening) && extension !== ".jsonl") || opening.trim() === "[") {
      throw new Error(`${path} is one JSON document. Write it as JSON Lines, a row a line: jq -c '.[]' does that.`);
    }
    if (isJson) return yield* readJsonLines(all());
    const header = findHeader(path, head, needed);
    if (header.number !== head[0]?.number)
      notify?.(`${path}: Line ${header.number} is taken as the header. What is above it is no row.`);
    yield* readTable(path, header, all());
  } finally {
    await lines.return(undefined);
  }
}

async function* readJsonLines(lines: AsyncIterable<Line>): AsyncGenerator<Source> {
  for await (const { number, text } of lines) {
    if (!isBlank(text)) yield { where: `line ${number}`, ...toRow(text) };
  }
}

function toRow(text: string): { row: unknown } | { fault: string } {
  if (text.length > MAX_ROW_LENGTH) return { fault: TOO_LONG };
  try {
    // `trim` also takes the byte order mark that joining two files leaves behind.
    const row = parseExactly(text.trim());
    return isObject(row) || typeof row === "string" ? { row } : { fault: "A row must be a JSON object or string." };
  } catch (thrown) {
    return { fault: `It is not valid JSON: ${messageOf(thrown)}` };
  }
}

/** An integer that a double would round, such as a 64-bit id, becomes its digits as text, as it would in a table. */
function parseExactly(json: string): unknown {
  // First, so that an error speaks of the line as it was written.
  const value: unknown = JSON.parse(json);
  if (!/\d{16}/.test(json)) return value;
  const exact = (token: string): string =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token;
  return JSON.parse(json.replace(STRING_OR_NUMBER, exact));
}
