// Chooses the reader for an input, by its name and by how its text begins.

import { statSync } from "node:fs";
import { extname } from "node:path";
import type { Source } from "../dataset/sources.js";
import { readJsonArray, readJsonLines } from "./json.js";
import { toLines } from "./lines.js";
import type { ReadOptions } from "./options.js";
import { peek } from "./peek.js";
import { readTable } from "./table.js";
import { nameOf, readText, STANDARD_INPUT } from "./text.js";

/** How the files that are most often taken for text begin, once decoded, and what to do about each. */
const NOT_TEXT = new Map([
  ["PK\x03\x04", "a workbook or an archive. A workbook is read from a file whose name ends in .xlsx"],
  ["PAR1\x15", "Parquet, which is read from a file whose name ends in .parquet"],
  ["\x1f\ufffd\x08", "compressed. Unpack it with gunzip, or give it a name that ends in .gz"],
]);

/** The rows of a file in any format that finial reads. The path `-` is standard input. */
export async function* readRows(path: string, options: ReadOptions): AsyncGenerator<Source> {
  const extension = extname(path).toLowerCase();
  if (extension === ".xlsx" || extension === ".xlsm") {
    const { readWorkbook } = await import("./workbook.js");
    yield* readWorkbook(path, options);
  } else if (options.sheet !== undefined) {
    throw new Error(`--sheet is for .xlsx files, and ${nameOf(path)} is not one.`);
  } else if (extension === ".parquet" || extension === ".pq") {
    const { readParquet } = await import("./parquet.js");
    yield* readParquet(path, options);
  } else if ([".xls", ".xlsb", ".ods", ".numbers"].includes(extension)) {
    throw new Error(`${path} is a workbook of a kind that finial does not read. Save it as .xlsx or CSV.`);
  } else {
    yield* readTextRows(path, options);
  }
}

/** Whether `readRows` can be called on the path more than once. A pipe gives its rows only once. */
export function canReadAgain(path: string): boolean {
  return path !== STANDARD_INPUT && statSync(path).isFile();
}

/** Whether a row may be a bare string, which needs no prompt. Only JSON has such rows. */
export function mayBeJson(path: string): boolean {
  return path === STANDARD_INPUT || textExtension(path).includes("json");
}

async function* readTextRows(path: string, options: ReadOptions): AsyncGenerator<Source> {
  const [name, extension, { encoding }] = [nameOf(path), textExtension(path), options];
  const text = readText(path, encoding);
  try {
    const [seen, chunks] = await peek(text, (seen) => /\S./s.test(seen.at(-1)?.trimEnd() ?? ""));
    const opening = seen.join("").trimStart();
    if (opening === "") throw new Error(`${name} is empty.`);
    for (const [signature, what] of NOT_TEXT) if (opening.startsWith(signature)) throw new Error(`${name} is ${what}.`);

    const isJson = extension.includes("json") || (!extension.endsWith("sv") && /^(\{|\[\s*[{"\]])/.test(opening));
    const isArray = extension === ".jsonl" ? /^\[\s*\{/.test(opening) : opening.startsWith("[");
    if (!isJson) yield* readTable(name, toLines(name, chunks, encoding), options);
    else if (isArray) yield* readJsonArray(name, chunks, encoding);
    else if (extension !== ".jsonl" && /^\{[ \t]*[\r\n]/.test(opening)) {
      throw new Error(`${name} is one JSON document, but not an array. Take its rows out, as in: jq '.rows'`);
    } else yield* readJsonLines(toLines(name, chunks, encoding));
  } finally {
    await text.return(undefined);
  }
}

function textExtension(path: string): string {
  return extname(path.toLowerCase().replace(/\.gz$/, ""));
}
