import { type Cell, type WriteSheet, writeXlsx } from "hucre/xlsx";
import { foldCase } from "../../core/base/text.js";
import type { Guide, Table } from "./table.js";

/** Excel's own limits. */
const MAX_ROWS = 1_048_575;
const MAX_CELL_LENGTH = 32_767;
const MAX_DIGITS = 15;
/** The library builds the whole workbook in memory. */
const MAX_CELLS = 2_000_000;
const PLAIN_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?$/;
const WRAPPED = { alignment: { wrapText: true, vertical: "top" } } as const;

export async function toWorkbook(table: Table): Promise<Buffer> {
  const { columns, ids, guide } = table;
  if (ids.length > MAX_ROWS || ids.length * columns.length > MAX_CELLS)
    throw new Error("A workbook may have 1,048,575 rows and 2 million cells. Export to .csv or .jsonl.");

  const rows = Array.from(table.lines(), (line) =>
    columns.map(({ name, cellOf }) => {
      const value = toValue(cellOf(line));
      if (typeof value !== "string" || value.length <= MAX_CELL_LENGTH) return value;
      throw new Error(
        `\`${name}\` of the id ${JSON.stringify(line.id)} is longer than the 32,767 characters that a cell of Excel holds. Export to .csv or .jsonl.`,
      );
    }),
  );
  // A CSV file's numbers reach the results as text. An input column that holds only numbers is written as numbers.
  const isNumeric = columns.map(
    ({ name, isInput }, at) => isInput && foldCase(name) !== "id" && rows.every((row) => isNumberOrEmpty(row[at])),
  );
  const header = columns.map(({ name }) => ({ value: escapeText(name), style: { font: { bold: true } } }));
  // In a cell of the general format, a reviewer's 007 would become 7, and 3-4 a date.
  const body = rows.map((row) =>
    row.map((value, at) => (guide ? toTextCell(value, WRAPPED) : toCell(value, isNumeric[at]))),
  );
  const widths = columns.map(({ name }, at) => {
    const shown = [name, ...rows.slice(0, 100).map((row) => row[at] ?? ""), ...(guide?.choices.get(name) ?? [])];
    return { width: Math.min(shown.reduce<number>((most, cell) => Math.max(most, String(cell).length), 0) + 2, 60) };
  });
  const sheet = { name: "Results", cells: toCells([header, ...body]), columns: widths, freezePane: { rows: 1 } };
  return Buffer.from(await writeXlsx({ sheets: guide ? withGuide(sheet, table, guide) : [sheet] }));
}

/** A dropdown's own list may have only 255 characters, so its values stand in a row of a hidden sheet. */
function withGuide(sheet: WriteSheet, { columns, ids }: Table, { instructions, choices }: Guide): WriteSheet[] {
  const dropdowns = columns.flatMap(({ name }, at) => {
    const values = choices.get(name);
    return values ? [{ letter: columnLetter(at), values }] : [];
  });
  const dataValidations = dropdowns.map(({ letter, values }, at) => ({
    type: "list" as const,
    range: `${letter}2:${letter}${Math.max(ids.length, 1) + 1}`,
    formula1: `Choices!$A$${at + 1}:$${columnLetter(values.length - 1)}$${at + 1}`,
    allowBlank: true,
  }));
  const toRows = (texts: string[][]): Partial<Cell>[][] =>
    texts.map((row) => row.map((text) => toTextCell(text, WRAPPED)));
  return [
    { ...sheet, name: "Review", dataValidations },
    { name: "Instructions", cells: toCells(toRows(instructions.map((line) => [line]))), columns: [{ width: 110 }] },
    { name: "Choices", cells: toCells(toRows(dropdowns.map(({ values }) => values))), hidden: true },
  ];
}

function columnLetter(index: number): string {
  return (index >= 26 ? columnLetter(Math.floor(index / 26) - 1) : "") + String.fromCharCode(65 + (index % 26));
}

function toCells(rows: Partial<Cell>[][]): Map<string, Partial<Cell>> {
  return new Map(rows.flatMap((row, down) => row.map((cell, across) => [`${down},${across}`, cell] as const)));
}

type Value = string | number | boolean | undefined;

function toValue(cell: unknown): Value {
  if (cell === undefined || cell === null || cell === "") return undefined;
  // Excel would round an integer of 16 digits.
  if (typeof cell === "number") return Number.isSafeInteger(cell) && !fitsExcel(String(cell)) ? String(cell) : cell;
  return typeof cell === "string" || typeof cell === "boolean" ? cell : JSON.stringify(cell);
}

function isNumberOrEmpty(value: Value): boolean {
  return typeof value === "string" ? PLAIN_NUMBER.test(value) && fitsExcel(value) : typeof value !== "boolean";
}

function fitsExcel(number: string): boolean {
  return number.replace(/\D/g, "").length <= MAX_DIGITS;
}

function toCell(value: Value, isNumeric: boolean | undefined): Partial<Cell> {
  if (typeof value !== "string") return { value };
  // The text format keeps a cell from becoming a formula even when it is edited.
  if (!isNumeric) return /^[=+\-@#]/.test(value) ? toTextCell(value) : { value: escapeText(value) };
  const [, decimals] = value.split(".");
  return { value: Number(value), style: { numFmt: decimals ? `0.${"0".repeat(decimals.length)}` : "0" } };
}

function toTextCell(value: Value, style?: Cell["style"]): Partial<Cell> {
  const text = escapeText(String(value ?? ""));
  // The library would write plain text such as "#N/A" as an error.
  return {
    ...(text.startsWith("#") ? { richText: [{ text }] } : { value: text || null }),
    style: { ...style, numFmt: "@" },
  };
}

/**
 * Excel spells a character as `_x001B_` if XML has no place for it. This spells those that the library does not, and
 * text that would be read as such a spelling.
 */
function escapeText(text: string): string {
  const spell = (char: string): string => `_x${char.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}_`;
  return text.replace(/[\ufffe\uffff]|_(?=x[\dA-Fa-f]{4}_)/g, spell);
}
