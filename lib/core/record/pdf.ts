// Counts a PDF's pages, by which the API prices and limits it. A PDF library would be too heavy for the main import.

import { tryOrUndefined } from "../base/try.js";

/** Unpacks a compressed stream, or gives undefined if it cannot. Both strings have one character for each byte. */
export type Inflate = (packed: string) => string | undefined;

export interface PdfFacts {
  /** Undefined if the pages cannot be found. */
  readonly pages: number | undefined;
  readonly isEncrypted: boolean;
}

/** @param inflate Without it, pages cannot be counted in a PDF that compresses its list of pages. */
export function inspectPdf(base64: string, inflate?: Inflate): PdfFacts {
  const file = tryOrUndefined(() => atob(base64)) ?? "";
  const objects = new Map(objectsOf(file, inflate));
  const bodies = [...objects.values()];
  const catalog = bodies.findLast((body) => /\/Type\s*\/Catalog\b/.test(body));
  const pageTree = objects.get(numberAfter("Pages", catalog));
  const declared = /\/Count\s+\d+\s+\d+\s+R/.test(pageTree ?? "") ? undefined : numberAfter("Count", pageTree);
  return {
    pages: declared || bodies.join().match(/\/Type\s*\/Page\b/g)?.length,
    isEncrypted: /\/Encrypt\s*(<<|\d+\s+\d+\s+R)/.test(file),
  };
}

/** Each object's number and text, in the file's order. An edited PDF repeats a number, and then the last one holds. */
function* objectsOf(file: string, inflate: Inflate | undefined): Generator<[number, string]> {
  const heading = /\b(\d{1,10})\s{1,4}\d{1,5}\s{1,4}obj\b/g;
  const ending = /\bendobj\b|\bstream\r?\n/g;
  for (let found = heading.exec(file); found; found = heading.exec(file)) {
    ending.lastIndex = heading.lastIndex;
    const end = ending.exec(file);
    const body = file.slice(heading.lastIndex, end?.index);
    yield [Number(found[1]), body];
    if (!end) return;
    heading.lastIndex = ending.lastIndex;
    if (end[0] === "endobj") continue;

    // A stream is skipped, because it may hold another PDF as an attachment.
    const streamEnd = endOfStream(file, ending.lastIndex, body);
    if (streamEnd < 0) return;
    heading.lastIndex = streamEnd;
    if (!/\/Type\s*\/ObjStm\b/.test(body)) continue;
    const stream = file.slice(ending.lastIndex, streamEnd);
    yield* packedObjects((body.includes("/Filter") ? inflate?.(stream) : stream) ?? "", numberAfter("First", body));
  }
}

/** The stated length is used only if it is right, since it may also be a reference to another object. */
function endOfStream(file: string, start: number, dictionary: string): number {
  const stated = start + numberAfter("Length", dictionary);
  return file.slice(stated, stated + 12).includes("endstream") ? stated : file.indexOf("endstream", start);
}

/** An object stream begins with pairs of an object's number and its offset from `first`. */
function* packedObjects(stream: string, first: number): Generator<[number, string]> {
  const index = stream.slice(0, first).match(/\d+/g)?.map(Number) ?? [];
  let start = first + (index[1] ?? 0);
  for (let at = 0; at < index.length; at += 2) {
    const end = Math.max(start, first + (index[at + 3] ?? stream.length));
    yield [index[at] ?? 0, stream.slice(start, end)];
    start = end;
  }
}

/** The number that follows a key in a dictionary, such as 3 in `/Count 3`, or else 0. */
function numberAfter(key: string, dictionary: string = ""): number {
  return Number(new RegExp(`/${key}\\s+(\\d+)`).exec(dictionary)?.[1] ?? 0);
}
