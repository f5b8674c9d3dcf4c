// Splits the text of a CSV or TSV file into cells.

import Papa from "papaparse";
import type { HeadLine } from "./header.js";
import type { Line } from "./lines.js";

export interface Dialect {
  readonly delimiter: string;
  /** Whether the file has a space after each separator. */
  readonly isSpaced: boolean;
}

export interface Split {
  readonly cells: string[];
  /** `open` means that a quoted cell goes on past the end of the text. */
  readonly quotes: "valid" | "open" | "misplaced";
}

/** The separators to try. The first never occurs in text, so it reads a one-column file without splitting at commas. */
const DELIMITERS = ["\x1f", ",", ";", "\t", "|"];

/** Splits the first record of the text. */
export function split(text: string, { delimiter, isSpaced }: Dialect): Split {
  if (!text.includes('"')) return { cells: text.split(delimiter), quotes: "valid" };
  // The parser reads a quote that follows a space as part of the text, so those spaces are removed first.
  const tighten = (found: string): string => (found.startsWith(`${delimiter} `) ? delimiter : found);
  const tight = isSpaced ? text.replace(/"[^"]*"|[,;|\t] +(?=")/g, tighten) : text;
  const { data, errors } = Papa.parse<string[]>(tight, { delimiter, newline: "\n", preview: 1 });
  const quotes = errors[0]?.code === "MissingQuotes" ? "open" : errors[0] ? "misplaced" : "valid";
  return { cells: data[0] ?? [], quotes };
}

/** Splits a file's first lines by each separator. `last` is the line on which a quoted cell with line breaks ends. */
export function splitHead(lines: Line[]): (HeadLine & Dialect & { last: number })[][] {
  return DELIMITERS.map((delimiter) => {
    let last = 0;
    return lines.flatMap(({ number, text }, at) => {
      // A line such as `sep=;` tells Excel the separator.
      if (number <= last || /^sep=.$/i.test(text)) return [];
      const dialect = { delimiter, isSpaced: text.replace(/"[^"]*"/g, "").includes(`${delimiter} `) };
      const own = split(text, dialect);
      const whole = own.quotes === "open" ? split(textOf(lines.slice(at)), dialect) : own;
      const { cells } = whole.quotes === "valid" ? whole : own;
      last = number + cells.join().split("\n").length - 1;
      return { ...dialect, number, last, cells: /^[\s,;|]*$/.test(text) ? [] : cells };
    });
  });
}

export function textOf(lines: Line[]): string {
  return lines.map(({ text }) => text).join("\n");
}
