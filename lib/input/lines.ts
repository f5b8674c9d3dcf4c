import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { DecodeStream } from "encoding-sniffer";
import { MAX_ROW_LENGTH } from "../dataset/rows.js";

export interface Line {
  readonly number: number;
  /** A line past the limit is cut off just after it, and is never held whole. */
  readonly text: string;
}

/** A text file's lines. It is UTF-8 unless a byte order mark or `encoding` says otherwise. */
export async function* readLines(path: string, encoding: string | undefined): AsyncGenerator<Line> {
  // Three bytes hold any byte order mark. With more, the library would obey a <meta charset> in someone's ticket.
  const decoder = new DecodeStream({ defaultEncoding: "utf-8", userEncoding: encoding, maxBytes: 3 });
  let number = 0;
  let rest = "";
  let wasReturn = false;
  const check = (text: string): Line => {
    number++;
    if (number === 1 && text.startsWith("PK\x03\x04"))
      throw new Error(`${path} is a workbook or an archive. Save it as CSV.`);
    if (encoding === undefined && (text.includes("\ufffd") || text.includes("\0"))) {
      throw new Error(
        `${path}, line ${number}: This is not UTF-8 text. Save it as UTF-8, or name its encoding: --encoding windows-1252 for Excel's plain CSV, --encoding utf-8 to take it as it is.`,
      );
    }
    return { number, text };
  };
  for await (const chunk of pipeline(createReadStream(path), decoder, () => {}) as AsyncIterable<string>) {
    const pieces = chunk.slice(wasReturn && chunk.startsWith("\n") ? 1 : 0).split(/\r\n|\r|\n/);
    wasReturn = chunk.endsWith("\r");
    for (const [at, piece] of pieces.entries()) {
      if (at > 0) yield check(rest);
      if (at > 0) rest = piece;
      else if (rest.length <= MAX_ROW_LENGTH) rest += piece;
    }
  }
  if (rest) yield check(rest);
}

/** Checked up front, because the decoder silently ignores an encoding that it does not know. */
export function isEncoding(name: string): boolean {
  try {
    return Boolean(new TextDecoder(name));
  } catch {
    return false;
  }
}
