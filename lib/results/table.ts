// Results as a table: a row for each id, with the input's columns and then how its run ended.

import { isObject, valueAt } from "../base/json.js";
import { hasPayload } from "../record/run.js";
import type { Entry, ResultLine, Results } from "../store/results.js";
import { idColumnsOf } from "./read.js";

export interface Column {
  readonly name: string;
  /** Whether it came from the input, where a table's numbers are text. */
  readonly isInput?: boolean;
  cellOf(line: ResultLine): unknown;
}

export interface Table {
  readonly columns: Column[];
  readonly rowCount: number;
  /** False if a line has no `position`, so that the lines keep the file's order. */
  readonly isInInputOrder: boolean;
  lines(): Iterable<ResultLine>;
}

/** Excel's limit. Payloads with keys of their own choosing would otherwise make the table grow quadratically. */
const MAX_COLUMNS = 16_384;

/** Reads the file once for its columns and its order. No run is kept in memory. */
export function toTable(results: Results): Table {
  const [inputKeys, payloadKeys] = [new Set<string | undefined>(), new Set<string | undefined>()];
  const order: { entry: Entry; position: number }[] = [];
  for (const entry of results.entries.values()) {
    const line: ResultLine = results.read(entry);
    for (const key of keysOf(line.row)) inputKeys.add(key);
    if (hasPayload(line.run)) for (const key of keysOf(line.run.payload)) payloadKeys.add(key);
    if (inputKeys.size + payloadKeys.size > MAX_COLUMNS)
      throw new Error("The rows and payloads have more than 16,384 different fields. Read them with readResults().");
    order.push({ entry, position: line.position ?? Number.NaN });
  }
  const isInInputOrder = order.every(({ position }) => Number.isInteger(position));
  if (isInInputOrder) order.sort((a, b) => a.position - b.position);

  const id: Column[] = idColumnsOf(results).length > 0 ? [] : [{ name: "id", cellOf: ({ id }) => id }];
  const hasOutput = order.some(({ entry }) => entry.stop === "end_turn");
  const outcome = outcomeColumns([...payloadKeys], hasOutput);
  return {
    columns: [...id, ...inputColumns([...inputKeys], [...id, ...outcome]), ...outcome],
    rowCount: order.length,
    isInInputOrder,
    *lines() {
      for (const { entry } of order) yield results.read(entry);
    },
  };
}

/** A value that is not an object has the one key `undefined`, which stands for the whole of it. */
function keysOf(value: unknown): (string | undefined)[] {
  return isObject(value) ? Object.keys(value) : [undefined];
}

function partOf(value: unknown, key: string | undefined): unknown {
  if (isObject(value)) return key === undefined ? undefined : valueAt(value, [key]);
  return key === undefined ? value : undefined;
}

/** An input column that has the name of one of `others` is prefixed with `row.`, so that neither is lost. */
function inputColumns(keys: (string | undefined)[], others: Column[]): Column[] {
  const taken = new Set(others.map(({ name }) => name));
  return keys.map((key) => {
    let name = key ?? "row";
    while (taken.has(name)) name = `row.${name}`;
    taken.add(name);
    return { name, isInput: true, cellOf: ({ row }) => partOf(row, key) };
  });
}

function outcomeColumns(payloadKeys: (string | undefined)[], hasOutput: boolean): Column[] {
  const payload = payloadKeys.map(
    (key): Column => ({
      name: key === undefined ? "payload" : `payload.${key}`,
      cellOf: ({ run }) => partOf(run.payload, key),
    }),
  );
  // The text is the result only of an agent that has no schema. After any other stop, it would pass for an answer.
  const output: Column = { name: "output", cellOf: ({ run }) => (run.stop === "end_turn" ? run.output : undefined) };
  return [
    { name: "stop", cellOf: ({ run }) => run.stop },
    ...payload,
    ...(hasOutput ? [output] : []),
    { name: "costUsd", cellOf: ({ run }) => run.costUsd && Number(run.costUsd.toFixed(10)) },
  ];
}
