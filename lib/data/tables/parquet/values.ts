// Converts decoded Parquet values to equivalent JSON values. Only binary data that is not text stays as bytes.

import { isUtf8 } from "node:buffer";
import type { FileMetaData, ParquetParsers, SchemaElement, SchemaTree } from "hyparquet";
import { isObject, isTooDeep, mapChildren } from "../../../core/base/json.js";
import { tryOrUndefined } from "../../../core/base/try.js";
import { durationToText, NANOSECONDS, timestampToText } from "../dates.js";
import { parseExactly } from "../json.js";
import type { Annotations } from "./annotations.js";

export type Convert = (value: unknown) => unknown;

interface Context extends Annotations {
  /** Whether a binary cell stays bytes even if it is text. */
  readonly keepsBytes: boolean;
}

const NANOSECONDS_A_DAY = 86_400n * NANOSECONDS.SECONDS;
/** Nine digits tell any two 32-bit floats apart. */
const FLOAT_DIGITS = [6, 7, 8, 9];
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** The library's own parsers drop microseconds, round long integers in JSON, and garble text that is not UTF-8. */
export const PARSERS: Partial<ParquetParsers> = {
  timestampFromMilliseconds: (count) => timestampToText(count * NANOSECONDS.MILLIS),
  timestampFromMicroseconds: (count) => timestampToText(count * NANOSECONDS.MICROS),
  timestampFromNanoseconds: timestampToText,
  dateFromDays: (days) => timestampToText(BigInt(days) * NANOSECONDS_A_DAY),
  stringFromBytes: (bytes) => bytes && (isUtf8(bytes) ? decoder.decode(bytes) : bytes),
  jsonFromBytes: (bytes) => bytes && jsonOrText(decoder.decode(bytes)),
};

/** Hides the types that the library would round or refuse, so that it hands over their stored integers or bytes. */
export function withRawTypes(metadata: FileMetaData): FileMetaData {
  const schema = metadata.schema.map((element) => {
    const { converted_type, logical_type, ...raw } = element;
    return ["DECIMAL", "INTERVAL", "BSON"].includes(converted_type ?? "") ? raw : element;
  });
  return { ...metadata, schema };
}

/** @param path The field's path, as `Annotations` has it. */
export function converterFor(node: SchemaTree, path: string, context: Context): Convert {
  const { element, children } = node;
  const [inner] = children;
  if (element.converted_type === "JSON") return (value) => value ?? null;
  if (!inner) return forEachItem(leafConverter(element, path, context));
  if (element.logical_type?.type === "VARIANT") return plain;
  // The schema nests a list's or a map's content in an extra group, which the decoded values do not have.
  if (element.converted_type === "LIST" && inner.children.length <= 1) {
    return converterFor(inner.children[0] ?? inner, path, context);
  }
  if (element.converted_type === "MAP" && inner.children[1]) {
    const convert = converterFor(inner.children[1], `${path}.${inner.children[1].element.name}`, context);
    return forEachItem((map) => (isObject(map) ? mapChildren(map, convert) : map));
  }
  const fields = new Map(
    children.map((child) => [child.element.name, converterFor(child, `${path}.${child.element.name}`, context)]),
  );
  return forEachItem((struct) =>
    isObject(struct) ? mapChildren(struct, (value, name) => (fields.get(name) ?? plain)(value)) : struct,
  );
}

/** Applies `convert` to a value that is not null or, in a list of any depth, to each such item. */
function forEachItem(convert: Convert): Convert {
  const apply: Convert = (value) => {
    if (value === undefined || value === null) return null;
    return Array.isArray(value) ? value.map(apply) : convert(value);
  };
  return apply;
}

function leafConverter(element: SchemaElement, path: string, context: Context): Convert {
  const { type, converted_type: meaning, logical_type: logical } = element;
  const labels = context.labels.get(path);
  const timeUnit = logical?.type === "TIME" ? logical.unit : /^TIME_(MILLIS|MICROS)$/.exec(meaning ?? "")?.[1];
  const unit = timeUnit ? NANOSECONDS[timeUnit as keyof typeof NANOSECONDS] : context.durations.get(path);

  // Hugging Face writes -1 for a row that has no label.
  if (labels && type?.startsWith("INT"))
    return (index) => labels[Number(index)] ?? (Number(index) < 0 ? null : plain(index));
  if (unit) return (count) => durationToText(toBigInt(count) * unit);
  if (meaning === "DECIMAL") return (digits) => decimal(toBigInt(digits), element.scale ?? 0);
  if (meaning === "INTERVAL") return (bytes) => (bytes instanceof Uint8Array ? interval(Buffer.from(bytes)) : bytes);
  if (type === "FLOAT") return (float) => plain(shortestFloat(Number(float)));
  if (type !== "BYTE_ARRAY") return plain;
  return (value) => {
    if (!(value instanceof Uint8Array)) return plain(value);
    // Older writers do not mark their text as such. Bytes are copied, so that a row does not keep its page in memory.
    const isText = !context.keepsBytes && isUtf8(value) && !value.includes(0);
    return isText ? decoder.decode(value) : new Uint8Array(value);
  };
}

/** Converts a value that needs no Parquet type information. */
function plain(value: unknown): unknown {
  // Bytes of a fixed length are hashes and ids, which people write in hexadecimal.
  if (value instanceof Uint8Array) return Buffer.from(value).toString("hex");
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (typeof value === "number" && !Number.isFinite(value)) return Number.isNaN(value) ? null : String(value);
  return typeof value === "object" && value !== null ? mapChildren(value, plain) : (value ?? null);
}

function toBigInt(value: unknown): bigint {
  if (!(value instanceof Uint8Array)) return BigInt(String(value));
  return BigInt.asIntN(value.length * 8, BigInt(`0x0${Buffer.from(value).toString("hex")}`));
}

/** A number if a double keeps all of its digits, and otherwise text. */
function decimal(unscaled: bigint, scale: number): unknown {
  if (scale <= 0) return plain(unscaled);
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, "0");
  const text = `${unscaled < 0n ? "-" : ""}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
  const significant = (number: string): string => number.replace(/e.*|\D/g, "").replace(/^0+|0+$/g, "");
  return significant(String(Number(text))) === significant(text) ? Number(text) : text;
}

/** The 32-bit float 0.1 is 0.10000000149011612 as a double. This gives the fewest digits that mean the same float. */
function shortestFloat(float: number): number {
  if (Number.isSafeInteger(float)) return float;
  const digits = FLOAT_DIGITS.find((count) => Math.fround(Number(float.toPrecision(count))) === float);
  return Number(float.toPrecision(digits));
}

/** As ISO 8601 writes a duration, such as `P1M2DT3.5S`. */
function interval(bytes: Buffer): string {
  return `P${bytes.readUInt32LE(0)}M${bytes.readUInt32LE(4)}DT${bytes.readUInt32LE(8) / 1000}S`;
}

function jsonOrText(text: string): unknown {
  const value = tryOrUndefined(() => parseExactly(text.trim()));
  return value === undefined || isTooDeep(value) ? text : value;
}
