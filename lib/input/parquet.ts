// Parquet, a row group at a time. Its rows come out as the same rows in JSON Lines would.

import {
  asyncBufferFromFile,
  type FileMetaData,
  parquetMetadataAsync,
  parquetReadObjects,
  parquetSchema,
  type RowGroup,
  type SchemaElement,
} from "hyparquet";
import { compressors } from "hyparquet-compressors";
import { type JsonObject, mapChildren } from "../base/json.js";
import { foldCase, messageOf, truncate } from "../base/text.js";
import type { Source } from "../dataset/sources.js";
import { dateToText } from "./dates.js";
import type { ReadOptions } from "./options.js";

/** Limits of one row group, which is held in memory whole. */
const MAX_GROUP_BYTES = 500e6;
const MAX_GROUP_VALUES = 25e6;

export async function* readParquet(path: string, { needed }: ReadOptions): AsyncGenerator<Source> {
  const refuse = (cause: unknown): never => {
    throw new Error(`${path} is damaged, or is not Parquet (${messageOf(cause)}).`, { cause });
  };
  const file = await asyncBufferFromFile(path);
  const stored = await parquetMetadataAsync(file).catch(refuse);
  const columns = new Map(parquetSchema(stored).children.map(({ element }) => [element.name, element]));
  assertColumns(path, [...columns.keys()], needed);
  if (stored.row_groups.some(isTooLarge)) {
    throw new Error(
      `${path} has a row group that expands past ${MAX_GROUP_BYTES / 1e6} MB or ${MAX_GROUP_VALUES / 1e6} million values. Write it with a smaller row_group_size.`,
    );
  }

  const metadata = withRawIntegers(stored, columns);
  let number = 0;
  for (const group of metadata.row_groups) {
    const range = { rowStart: number, rowEnd: number + Number(group.num_rows) };
    for (const cells of await parquetReadObjects({ file, metadata, compressors, ...range }).catch(refuse)) {
      number++;
      if (!isEmpty(cells))
        yield { where: `row ${number}`, row: mapChildren(cells, (cell, name) => toJson(cell, columns.get(name))) };
    }
  }
}

function assertColumns(path: string, names: string[], needed: string[]): void {
  const isIn = (column: string): boolean =>
    names.some((name) => `${foldCase(column)}.`.startsWith(`${foldCase(name)}.`));
  const missing = needed.find((column) => !isIn(column));
  if (missing !== undefined)
    throw new Error(`${path}: There is no column \`${missing}\`. It has: ${truncate(names.join(", "), 300)}.`);
}

function isTooLarge({ columns }: RowGroup): boolean {
  const total = (size: "total_uncompressed_size" | "num_values"): number =>
    columns.reduce((sum, { meta_data }) => sum + Number(meta_data?.[size] ?? 0), 0);
  return total("total_uncompressed_size") > MAX_GROUP_BYTES || total("num_values") > MAX_GROUP_VALUES;
}

function isEmpty(cells: JsonObject): boolean {
  return Object.values(cells).every((cell) => (cell ?? "") === "");
}

/** Warehouses store ids as DECIMAL(38, 0). The library would round those to doubles, unless it takes them for bytes. */
function withRawIntegers(metadata: FileMetaData, columns: Map<string, SchemaElement>): FileMetaData {
  const schema = metadata.schema.map((element) => {
    const { converted_type, logical_type, ...raw } = element;
    return columns.get(element.name) === element && isWholeDecimal(element) ? raw : element;
  });
  return { ...metadata, schema };
}

function isWholeDecimal(column: SchemaElement | undefined): boolean {
  return column?.converted_type === "DECIMAL" && !column.scale && column.type !== "BYTE_ARRAY";
}

function toJson(cell: unknown, column?: SchemaElement): unknown {
  if (cell instanceof Date) return dateToText(cell);
  if (cell instanceof Uint8Array) {
    const hex = Buffer.from(cell).toString("hex");
    return isWholeDecimal(column) ? toJson(BigInt.asIntN(cell.length * 8, BigInt(`0x${hex}`))) : hex;
  }
  if (typeof cell === "bigint") return Number.isSafeInteger(Number(cell)) ? Number(cell) : String(cell);
  if (typeof cell === "number" && Number.isNaN(cell)) return null;
  // A 32-bit 0.1 is 0.10000000149011612 as a double.
  if (typeof cell === "number" && column?.type === "FLOAT" && !Number.isInteger(cell))
    return Number(cell.toPrecision(7));
  return typeof cell === "object" && cell !== null ? mapChildren(cell, (child) => toJson(child)) : (cell ?? null);
}
