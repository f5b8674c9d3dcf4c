// Stores an input with the types that JSON loses, such as dates and bytes, so that `verify` gets them after a resume.

import { parse, stringify } from "devalue";

/** Undefined if the input holds a function, or an instance of the user's own class. */
export function toTypedJson(input: unknown): string | undefined {
  try {
    // Left to itself, devalue would bring a Buffer back as a Uint8Array. Edge runtimes may have no Buffer at all.
    return stringify(input, { Buffer: (value) => globalThis.Buffer?.isBuffer(value) && [value.toString("base64")] });
  } catch {
    return undefined;
  }
}

export function fromTypedJson(json: string): unknown {
  return parse(json, { Buffer: ([base64]) => Buffer.from(base64, "base64") });
}
