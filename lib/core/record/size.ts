// Estimates the size of a prompt. Text is counted by its length, an image by its pixels and a PDF by its pages.

import { isObject, stringOf } from "../base/json.js";
import { type Dimensions, dimensionsOf } from "./image.js";
import { type Inflate, inspectPdf, type PdfFacts } from "./pdf.js";

/** An image or a PDF. `length` is that of its base64 text. One that is given by a URL or a file id has 0, and no `type`. */
export type Media = { readonly length: number; readonly type: string } & (
  | { readonly kind: "image"; readonly dimensions: Dimensions | undefined }
  | ({ readonly kind: "pdf" } & PdfFacts)
);

export interface Measured {
  /** The JSON of everything but the media. */
  readonly text: string;
  readonly media: readonly Media[];
}

export interface TokenRange {
  readonly least: number;
  readonly likely: number;
  readonly most: number;
}

export const CHARS_PER_TOKEN = 4;
/** Claude counts a token for each square of this many pixels a side. */
const PATCH_PIXELS = 28;
/** Claude scales a large image down to this many tokens. Models before Opus 4.7 have the lower cap. */
const IMAGE_CAP = { older: 1568, newer: 4784 };
/** A page is sent both as text and as an image. At the most it is dense text, and an image at the cap. */
const PAGE_TOKENS: TokenRange = { least: 1500, likely: 3000, most: 3000 + IMAGE_CAP.newer };
/** Where the OpenAI APIs put a `data:` URL. */
const URL_KEYS = ["url", "image_url", "file_data"];

interface Estimate {
  readonly text: number;
  readonly media: number;
}

const known = new WeakMap<object, Estimate>();

/** A rough count of the tokens in messages, tools or other parts of a prompt. The parts must never be changed. */
export function estimateTokens(parts: readonly object[]): number {
  return parts.map(estimate).reduce((sum, { text, media }) => sum + text + media, 0);
}

/** A rough count of the tokens in the text alone, without images and PDFs. */
export function estimateTextTokens(parts: readonly object[]): number {
  return parts.map(estimate).reduce((sum, { text }) => sum + text, 0);
}

function estimate(part: object): Estimate {
  const earlier = known.get(part);
  if (earlier) return earlier;
  const { text, media } = measure(part);
  const tokens = { text: text.length / CHARS_PER_TOKEN, media: mediaTokens(media).likely };
  known.set(part, tokens);
  return tokens;
}

/** Separates the media from the text, in a part of a prompt or in the body of a request to any of the APIs. */
export function measure(part: object, inflate?: Inflate): Measured {
  const media: Media[] = [];
  const text = JSON.stringify(part, (key, value) => {
    const found = mediaIn(key, value);
    if (!found) return value;
    const { base64, type } = found;
    media.push(
      found.isPdf
        ? { kind: "pdf", type, length: base64.length, ...inspectPdf(base64, inflate) }
        : { kind: "image", type, length: base64.length, dimensions: dimensionsOf(base64) },
    );
    return null;
  });
  return { text, media };
}

function mediaIn(key: string, value: unknown): { isPdf: boolean; type: string; base64: string } | undefined {
  if (typeof value === "string" && URL_KEYS.includes(key)) {
    const [prefix, type = ""] = /^data:(image\/\w+|application\/pdf);base64,/.exec(value) ?? [];
    return prefix ? { isPdf: type === "application/pdf", type, base64: value.slice(prefix.length) } : undefined;
  }
  if (!isObject(value) || (value.type !== "image" && value.type !== "document")) return undefined;
  const { source } = value;
  if (!isObject(source) || !["base64", "url", "file"].some((type) => type === source.type)) return undefined;
  return { isPdf: value.type === "document", type: stringOf(source.media_type), base64: stringOf(source.data) };
}

export function mediaTokens(media: readonly Media[]): TokenRange {
  const ranges = media.map(tokensOf);
  const total = (end: keyof TokenRange): number => ranges.reduce((sum, range) => sum + range[end], 0);
  return { least: total("least"), likely: total("likely"), most: total("most") };
}

function tokensOf(media: Media): TokenRange {
  if (media.kind === "pdf") {
    const { pages = 1 } = media;
    return { least: pages * PAGE_TOKENS.least, likely: pages * PAGE_TOKENS.likely, most: pages * PAGE_TOKENS.most };
  }
  if (!media.dimensions) return { least: 0, likely: IMAGE_CAP.older, most: IMAGE_CAP.newer };
  const { width, height } = media.dimensions;
  const patches = Math.ceil(width / PATCH_PIXELS) * Math.ceil(height / PATCH_PIXELS);
  const onNewerModels = Math.min(patches, IMAGE_CAP.newer);
  return { least: Math.min(patches, IMAGE_CAP.older), likely: onNewerModels, most: onNewerModels };
}
