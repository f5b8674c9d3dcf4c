// Stores an input with the types that JSON loses, such as dates and bytes, so that `verify` gets them after a resume.

import { parse, stringify } from "devalue";
import { isPlainData, mapChildren, valueAt } from "../base/json.js";
import { tryOrUndefined } from "../base/try.js";

/** Undefined if the input holds a function, or an instance of the user's own class. */
export function toTypedJson(input: unknown): string | undefined {
  // Left to itself, devalue would bring a Buffer back as a Uint8Array. Edge runtimes may have no Buffer at all.
  const toBase64 = (value: unknown): unknown => globalThis.Buffer?.isBuffer(value) && [value.toString("base64")];
  return tryOrUndefined(() => stringify(input, { Buffer: toBase64 }));
}

/** @param plain The same input as plain JSON. */
export function fromTypedJson(json: string, plain: unknown): unknown {
  return withBuffers(parse(json, { Buffer: ([base64]) => Buffer.from(base64, "base64") }), plain);
}

/** Version 0.1.0 stored a Buffer as a Uint8Array. The plain JSON still says which of those were Buffers. */
function withBuffers(value: unknown, plain: unknown): unknown {
  if (value instanceof Uint8Array) return valueAt(plain, ["type"]) === "Buffer" ? Buffer.from(value) : value;
  if (plain === undefined || !isPlainData(value)) return value;
  return mapChildren(value, (child, key) => withBuffers(child, valueAt(plain, [key])));
}
