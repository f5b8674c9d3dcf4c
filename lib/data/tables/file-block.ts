// Turns a file into a content block. Its type is detected from its first bytes, since the API rejects a wrong media
// type.

import { isUtf8 } from "node:buffer";
import { readFile, stat } from "node:fs/promises";
import { types } from "node:util";
import { PastLimit } from "../../core/agent/input.js";
import { BadInput } from "../../core/agent/task.js";
import { assert } from "../../core/base/misuse.js";
import { isBlank } from "../../core/base/text.js";
import { MAX_REQUEST_BYTES, megabytes } from "../../core/model/limits.js";
import type { MediaBlock } from "../../core/record/content.js";
import { mediaBlock } from "../../core/record/image.js";

/** Base64 makes a file a third larger. */
const MAX_FILE_BYTES = (MAX_REQUEST_BYTES * 3) / 4;
/** The extensions of the files that are not text. */
export const MEDIA_EXTENSION = /\.(pdf|png|jpe?g|gif|webp)$/i;

/**
 * Reads a PDF, an image (PNG, JPEG, GIF or WebP) or a text file as a content block for a prompt.
 *
 * @param file Its path, or its bytes, such as those of a Parquet cell. The path is trusted, so check one that a row supplies.
 * @throws If the file is of another kind, is empty, or is larger than the 96 MB that fit in a request.
 * @example
 * await agent.run([{ role: "user", content: [await fileBlock("invoice.pdf"), { type: "text", text: "Who sent this?" }] }]);
 */
export async function fileBlock(file: string | URL | Uint8Array): Promise<MediaBlock> {
  if (types.isUint8Array(file)) return bytesToBlock(file, "The file");
  assert(typeof file === "string" || file instanceof URL, "fileBlock() takes the path of a file, or its bytes.");
  return readBlock(file, String(file));
}

/** @param name What messages call the file. */
export async function readBlock(path: string | URL, name: string, encoding?: string): Promise<MediaBlock> {
  const stats = await stat(path);
  if (!stats.isFile()) throw new BadInput(`${name} is not a file.`);
  assertFits(stats.size, name);
  return bytesToBlock(await readFile(path), name, encoding);
}

export async function bytesToBlock(content: Uint8Array, name: string, encoding?: string): Promise<MediaBlock> {
  assertFits(content.length, name);
  if (content.length === 0) throw new BadInput(`${name} is empty.`);
  const bytes = Buffer.from(content.buffer, content.byteOffset, content.length);
  const data = bytes.toString("base64");
  const media = mediaBlock(data);
  if (media) return media;
  // A PDF may have other bytes before its signature. Text may mention the signature too, so then the name decides.
  if (/\.pdf$/i.test(name) && bytes.subarray(0, 1024).includes("%PDF-")) {
    return { type: "document", source: { type: "base64", media_type: "application/pdf", data } };
  }
  if (MEDIA_EXTENSION.test(name)) throw new BadInput(`${name} is damaged, or is not what its name says.`);
  return {
    type: "document",
    source: { type: "text", media_type: "text/plain", data: await toText(bytes, name, encoding) },
  };
}

function assertFits(size: number, name: string): void {
  if (size <= MAX_FILE_BYTES) return;
  throw new PastLimit(
    `${name} is ${megabytes(size)}, and a request has room for a file of ${megabytes(MAX_FILE_BYTES)}.`,
  );
}

async function toText(bytes: Buffer, name: string, encoding: string | undefined): Promise<string> {
  // The decoder's tables are large, so they are loaded only for a text file.
  const { decodeText } = await import("./text.js");
  const text = decodeText(bytes, encoding);
  if (text.includes("\0")) {
    throw new BadInput(`${name} is not a PDF, an image (PNG, JPEG, GIF or WebP) or text. Convert it to one of those.`);
  }
  if (encoding === undefined && text.includes("\ufffd") && !isUtf8(bytes)) {
    throw new BadInput(
      `${name} is not UTF-8 text. Save it as UTF-8, or name its encoding, as in --encoding windows-1252.`,
    );
  }
  if (isBlank(text)) throw new BadInput(`${name} is empty.`);
  return text.toWellFormed();
}
