// The code in a sheet's column `revision`. It says which row the reviewer was given, and what they saw of it.

import { createHash } from "node:crypto";
import { isObject, tryParseJson } from "../../../core/base/json.js";
import { foldCase } from "../../../core/base/text.js";
import { toCellText } from "../../export/table.js";
import { columnOf, digestOf, type Field } from "../../scoring/fields.js";
import { readBoolean } from "./value.js";

export interface Revision {
  /** The start of a digest of the id. */
  readonly id: string;
  /** The start of a digest of the row's own cells and attachments. */
  readonly cells: string;
  /** A digest of the payload's cells as they were written, or `BLIND`. */
  readonly shown: string;
  /** How many entries the log had. It is the same in every row, so that a row that is asked twice has no mark. */
  readonly seen?: number | undefined;
  /** A sheet from 0.1.0 has the round of the decision instead. */
  readonly round?: number | undefined;
}

export const BLIND = "blind";
const CELLS_LENGTH = 6;

export function formatRevision({ id, cells, shown, seen }: Revision): string {
  return [id, cells.slice(0, CELLS_LENGTH), shown, `v${seen}`].join("-");
}

export function parseRevision(text: string): Revision | undefined {
  const [, id, cells = "", shown = "", isSeen, count] = /^(r\w{10})-(\w{6})-(\w+)-(v?)(\d{1,9})$/.exec(text) ?? [];
  return id === undefined ? undefined : { id, cells, shown, [isSeen ? "seen" : "round"]: Number(count) };
}

/** The letter in front keeps a spreadsheet from taking the code for a number. */
export function codeOfId(id: string): string {
  return `r${createHash("sha256").update(id).digest("hex").slice(0, 10)}`;
}

export function codeOfInput({ cells, files }: { cells: string; files: string | undefined }): string {
  return files === undefined ? cells : digestOf([cells, files]);
}

export function digestOfPayload(payload: unknown): string {
  return digestOfCells([[[], toCellText(payload)]]);
}

/** It is the same however the payload is spread over columns, and however a spreadsheet spells `true`. */
export function digestOfCells(cells: [field: Field, text: string][]): string {
  return digestOf(cells.flatMap(toLeaves).sort()).slice(0, 8);
}

function toLeaves([field, text]: [Field, string]): string[][] {
  const object = text.startsWith("{") && tryParseJson(text);
  if (isObject(object))
    return Object.entries(object).flatMap(([key, child]) => toLeaves([[...field, key], toCellText(child)]));
  const plain = String(readBoolean(text) ?? text.replace(/\p{Cc}/gu, "").trim());
  return plain === "" ? [] : [[foldCase(columnOf(field)), plain]];
}
