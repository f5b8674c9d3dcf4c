import { toUnicodeEscape } from "../../core/base/text.js";
import { isNumeric } from "./format.js";

const COLOURS = { bold: 1, quiet: 2, rejected: 31, wrong: 31, good: 32, failed: 33 };

/** Control characters and direction overrides are spelt out, so that text from a row or a model stays text. */
export function escapeControlCharacters(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, toUnicodeEscape);
}

export function oneLine(text: string): string {
  return escapeControlCharacters(text.replace(/\s+/g, " "));
}

/** The command removes the colours again where its output is not a terminal that shows them. */
export function paint(text: string, colour: keyof typeof COLOURS | undefined): string {
  return colour ? `\x1b[${COLOURS[colour]}m${text}\x1b[0m` : text;
}

/** Indented columns. A column of numbers is aligned to the right. */
export function alignColumns(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map(oneLine));
  const columns = (cells[0] ?? []).map((_, at) => ({
    width: Math.max(...cells.map((row) => row[at]?.length ?? 0)),
    alignsRight: isNumeric(rows, at),
  }));
  return cells.map((row) => {
    const padded = columns.map(({ width, alignsRight }, at) =>
      (row[at] ?? "")[alignsRight ? "padStart" : "padEnd"](width),
    );
    return `  ${padded.join("  ")}`.trimEnd();
  });
}
