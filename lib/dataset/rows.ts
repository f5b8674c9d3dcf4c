// From a dataset's row to an id and to what the agent is given.

import type { Definition } from "../agent/definition.js";
import { BadInput, type Task, toTask } from "../agent/start.js";
import { isObject, isTooDeep, MAX_DEPTH, valueAt } from "../base/json.js";
import { assert } from "../base/misuse.js";
import { isBlank, messageOf } from "../base/text.js";
import { toJson } from "../schema/source.js";
import { cellOf, findColumn, listColumns } from "./columns.js";

/** In characters. At about a million tokens, no model's window holds more. */
export const MAX_ROW_LENGTH = 4_000_000;
export const TOO_LONG = `The row is longer than ${MAX_ROW_LENGTH.toLocaleString("en-US")} characters.`;

type Prompt = string | ((row: unknown) => string);

/** `{{` and `}}` stand for braces; so do single ones around quotes, so that an example of JSON needs no escaping. */
const PLACEHOLDER = /\{\{|\}\}|\{([^{}"\n]+)\}/g;

export function rowToJson(row: unknown): string {
  if (isTooDeep(row)) throw new BadInput(`The row nests deeper than ${MAX_DEPTH} levels.`);
  let json: string;
  try {
    json = JSON.stringify(row) ?? "null";
  } catch (cause) {
    throw new BadInput(`The row cannot be stored as JSON: ${messageOf(cause)}`, { cause });
  }
  if (json.length > MAX_ROW_LENGTH) throw new BadInput(TOO_LONG);
  return json;
}

export function idOf(row: unknown, column: string): string {
  const id = assertCell(row, column);
  if (Number.isSafeInteger(id)) return String(id);
  // A copy, because a slice would keep the text around it in memory for as long as the id is.
  if (typeof id === "string" && !isBlank(id)) return structuredClone(id.trim());
  const fault = typeof id === "string" || id === null ? "is empty" : "must be text, or a whole number below 2^53";
  throw new BadInput(`The id in \`${column}\` ${fault}.`);
}

function assertCell(row: unknown, column: string): unknown {
  const cell = cellOf(row, column);
  if (cell !== undefined) return cell;
  const parent = column.slice(0, Math.max(column.lastIndexOf("."), 0));
  const nested = listColumns(cellOf(row, parent));
  const has = nested ? `\`${parent}\` has: ${nested}` : `The row has: ${listColumns(row) || "no columns"}`;
  throw new BadInput(`The column \`${column}\` is missing. ${has}.`);
}

/** The columns without which no row can be run. */
export function neededColumns(definition: Definition, prompt: Prompt | undefined): string[] {
  return [...(typeof prompt === "string" ? placeholdersIn(prompt) : []), ...fieldsOf(definition).required];
}

function placeholdersIn(template: string): string[] {
  const columns = [...template.matchAll(PLACEHOLDER)].flatMap(([, column]) => column ?? []);
  assert(columns.length > 0, "The prompt names no column, so every row would ask the same. Write one as {column}.");
  return columns;
}

/** Returns a function that turns a row into its task, and throws for a row that the agent cannot take. */
export function taskMaker(definition: Definition, prompt: Prompt | undefined): (row: unknown) => Promise<Task> {
  if (typeof prompt === "string") placeholdersIn(prompt);
  const { names, isClosed } = fieldsOf(definition);
  const asInput = (row: unknown): unknown => {
    if (!isObject(row) || names.length === 0) return row;
    const declared = names.filter((name) => findColumn(row, name)).map((name) => [name, cellOf(row, name)]);
    return { ...(!isClosed && row), ...Object.fromEntries(declared) };
  };
  return async (row) => {
    assert(
      definition.input || prompt !== undefined || !isObject(row),
      "Nothing says what the model is to see of a row. Give a prompt such as '{text}', or give the agent `input` and `prompt`.",
    );
    try {
      const content = typeof prompt === "string" ? render(prompt, row) : prompt?.(row);
      if (typeof prompt === "string" && isBlank(content ?? "")) {
        throw new BadInput(`The prompt is empty, because \`${placeholdersIn(prompt).join("` and `")}\` is.`);
      }
      return await toTask(definition, definition.input ? asInput(row) : (content ?? row), content);
    } catch (cause) {
      throw cause instanceof BadInput ? cause : new BadInput(`The prompt threw: ${messageOf(cause)}`, { cause });
    }
  };
}

function render(template: string, row: unknown): string {
  return template.replace(PLACEHOLDER, (braces, column: string | undefined) => {
    if (column === undefined) return braces.charAt(0);
    const cell = assertCell(row, column) ?? "";
    return typeof cell === "string" ? cell : JSON.stringify(cell);
  });
}

function fieldsOf({ input }: Definition): { names: string[]; required: string[]; isClosed: boolean } {
  let schema: unknown;
  try {
    schema = input && toJson(input);
  } catch {
    // An `input` schema need not have a JSON form. Its columns must then be spelt as it spells them.
  }
  const required = valueAt(schema, ["required"]);
  return {
    names: Object.keys(valueAt(schema, ["properties"]) ?? {}),
    required: Array.isArray(required) ? required : [],
    isClosed: valueAt(schema, ["additionalProperties"]) === false,
  };
}
