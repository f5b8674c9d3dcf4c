// Results as a table: a row for each id, with the input's columns and then how its run ended.

import { isObject, valueAt } from "../../core/base/json.js";
import { foldCase } from "../../core/base/text.js";
import { Counter } from "../../core/evaluation/counter.js";
import type { ResultLine, Results } from "../../runners/journal/results.js";
import { columnOf, type Field, isWithin, leavesOf, outerFieldsOf } from "../scoring/fields.js";
import { idColumnsOf, lineOf, linesOf } from "../scoring/read.js";

export interface Column {
  readonly name: string;
  /** Whether it came from the input, where a table's numbers are text. */
  readonly isInput?: boolean;
  cellOf(line: ResultLine): unknown;
}

export interface Table {
  readonly columns: Column[];
  /** The ids of its rows, in their order. */
  readonly ids: readonly string[];
  /** The column that has the ids. */
  readonly idColumn: string;
  /** The rows that the table marks as decided by a person. */
  readonly decided?: ReadonlySet<string>;
  /** False if a line has no `position`, so that the lines keep the file's order. */
  readonly isInInputOrder: boolean;
  /** Set if people are going to type in the table. */
  readonly guide?: Guide;
  lines(): Iterable<ResultLine>;
}

/** What a workbook offers its reviewers. */
export interface Guide {
  readonly instructions: string[];
  /** The values of each column that has a dropdown. */
  readonly choices: Map<string, string[]>;
}

export interface TableOptions {
  /** Chooses the rows. The columns are still those of all lines, so that a failed row has cells to fill in. */
  readonly isWanted?: ((line: ResultLine) => boolean) | undefined;
  /** Gives the line to show in place of the stored one. */
  readonly amend?: (line: ResultLine) => ResultLine;
  /** Fields that get a column even if no payload has them. */
  readonly fields?: Field[] | undefined;
  /** Leaves out the stop, the confidence and the cost. */
  readonly hidesRuns?: boolean;
  /** They come after the usual columns. */
  readonly extraColumns?: Column[];
}

/** A column of a row. The key `undefined` stands for the whole of a row that is not an object. */
type Key = string | undefined;

/** Excel's limit. Payloads with keys of their own choosing would otherwise make the table grow quadratically. */
const MAX_COLUMNS = 16_384;
/** Without the schema, a field with this many different leaves is taken for a record. */
const MAX_LEAVES = 100;

/** Reads the file once for its columns and its order. No run is kept in memory. */
export function toTable(results: Results, options: TableOptions): Table {
  const { isWanted = () => true, amend = (line) => line, extraColumns = [] } = options;
  const inputKeys = new Set<Key>();
  const fields = new PayloadColumns(options.fields);
  const wanted: string[] = [];
  let [hasOutput, hasConfidence] = [false, false];
  for (const stored of linesOf(results)) {
    const line = amend(stored);
    for (const key of isObject(line.row) ? Object.keys(line.row) : [undefined]) inputKeys.add(key);
    for (const { run } of new Set([stored, line])) fields.add(run.payload);
    if (inputKeys.size + fields.size > MAX_COLUMNS)
      throw new Error("The rows and payloads have more than 16,384 different fields. Read them with readResults().");
    hasOutput ||= line.run.stop === "end_turn";
    hasConfidence ||= line.run.confidence !== undefined;
    if (isWanted(line)) wanted.push(line.id);
  }

  const id: Column[] = idColumnsOf(results).length > 0 ? [] : [{ name: "id", cellOf: ({ id }) => id }];
  const payload = fields.toColumns();
  const outcome = options.hidesRuns ? payload : withRunColumns(payload, { hasOutput, hasConfidence });
  const own = [...outcome, ...extraColumns];
  const ordered = inInputOrder(results, wanted);
  return {
    columns: [...id, ...inputColumns([...inputKeys], [...id, ...own]), ...own],
    ids: ordered ?? wanted,
    idColumn: idColumnOf(results),
    isInInputOrder: ordered !== undefined,
    *lines() {
      for (const id of this.ids) {
        const line = lineOf(results, id);
        if (line) yield amend(line);
      }
    },
  };
}

/** Collects the leaves of many payloads, each of which gets a column. A record, whose keys vary, stays one cell of JSON. */
class PayloadColumns {
  readonly #fields = new Map<string, Field>();
  /** The columns that hold more than nulls and empty objects. */
  readonly #filled = new Set<string>();
  /** The columns that are not spread over several. */
  readonly #whole = new Set<string>();
  readonly #leavesUnder = new Counter<string>();

  constructor(declared: Field[] = []) {
    for (const field of declared) this.#fields.set(columnOf(field), field);
    for (const field of declared) if (field.length > 0) this.#whole.add(columnOf(field));
  }

  get size(): number {
    return this.#fields.size;
  }

  add(payload: unknown): void {
    for (const leaf of leavesOf(payload)) {
      const field = outerFieldsOf(leaf).find((outer) => this.#whole.has(columnOf(outer))) ?? leaf;
      const [name, value] = [columnOf(field), valueAt(payload, leaf)];
      if (value !== null && !isObject(value)) this.#filled.add(name);
      if (this.#fields.has(name)) continue;
      this.#fields.set(name, field);
      const top = field.slice(0, 1);
      this.#leavesUnder.add(columnOf(top));
      if (this.#leavesUnder.get(columnOf(top)) !== MAX_LEAVES) continue;
      for (const [other, inner] of this.#fields) if (isWithin(inner, top)) this.#fields.delete(other);
      this.#fields.set(columnOf(top), top);
      this.#whole.add(columnOf(top));
    }
  }

  /** An object that is null in some rows needs no column beside those of its own fields. */
  toColumns(): Column[] {
    const outer = new Set([...this.#fields.values()].flatMap((field) => outerFieldsOf(field).map(columnOf)));
    return [...this.#fields]
      .filter(([name]) => this.#filled.has(name) || !outer.has(name))
      .map(([name, field]) => ({
        name,
        cellOf({ run }) {
          const value = valueAt(run.payload, field);
          return isObject(value) && outer.has(name) ? undefined : value;
        },
      }));
  }
}

/** Sorts ids by the places of their rows in the input. Undefined if one of their lines does not record its place. */
function inInputOrder(results: Results, ids: string[]): string[] | undefined {
  const positionOf = (id: string): number => results.entries.get(id)?.position ?? Number.NaN;
  if (!ids.every((id) => Number.isInteger(positionOf(id)))) return undefined;
  return ids.toSorted((a, b) => positionOf(a) - positionOf(b));
}

/** The column in which an export of these results has the ids. */
export function idColumnOf(results: Results): string {
  const columns = idColumnsOf(results);
  return columns.find((name) => foldCase(name) === "id") ?? columns[0] ?? "id";
}

/** A value as a CSV file has it, before any quoting. */
export function toCellText(value: unknown): string {
  if (value === undefined || value === null) return "";
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

/**
 * An input column that has the name of one of `others` is prefixed with `row.`, so that neither is lost. Letter case is
 * ignored here, as it is when the table is read back.
 */
function inputColumns(keys: Key[], others: Column[]): Column[] {
  const taken = new Set(others.map(({ name }) => foldCase(name)));
  return keys.map((key) => {
    let name = key ?? "row";
    while (taken.has(foldCase(name))) name = `row.${name}`;
    taken.add(foldCase(name));
    return { name, isInput: true, cellOf: ({ row }) => partOf(row, key) };
  });
}

function partOf(row: unknown, key: Key): unknown {
  if (key !== undefined) return isObject(row) ? valueAt(row, [key]) : undefined;
  return isObject(row) ? undefined : row;
}

function withRunColumns(payload: Column[], runs: { hasOutput: boolean; hasConfidence: boolean }): Column[] {
  // `output` is the result only for an agent without a schema. After any other stop, it could be mistaken for an
  // answer.
  const output: Column = { name: "output", cellOf: ({ run }) => (run.stop === "end_turn" ? run.output : undefined) };
  const confidence: Column = { name: "confidence", cellOf: ({ run }) => run.confidence };
  return [
    { name: "stop", cellOf: ({ run }) => run.stop },
    ...payload,
    ...(runs.hasOutput ? [output] : []),
    ...(runs.hasConfidence ? [confidence] : []),
    { name: "costUsd", cellOf: ({ run }) => run.costUsd && Number(run.costUsd.toFixed(10)) },
  ];
}
