import { type ImageMeta, imageMeta } from "image-meta";
import { deepEqual } from "../base/json.js";
import { fromBase64 } from "../base/text.js";
import { tryOrUndefined } from "../base/try.js";
import type { MediaBlock } from "./content.js";

/** How many characters of base64 are decoded. A JPEG's metadata comes before its size, and is far shorter than this. */
const HEADER_LENGTH = 2 ** 21;

export type Dimensions = Pick<ImageMeta, "width" | "height">;

/** An image's size in pixels, from its header. Undefined if the text is not an image in base64. */
export function dimensionsOf(base64: string): Dimensions | undefined {
  return tryOrUndefined(() => imageMeta(fromBase64(base64.slice(0, HEADER_LENGTH))));
}

const SIGNATURES = [
  [/^\x89PNG\r\n/, "image/png"],
  [/^\xff\xd8\xff/, "image/jpeg"],
  [/^GIF8[79]a/, "image/gif"],
  [/^RIFF.{4}WEBP/s, "image/webp"],
  [/^%PDF-/, "application/pdf"],
] as const;

/** The block for an image or a PDF, by the file's first bytes. Undefined for any other file. */
export function mediaBlock(data: string): MediaBlock | undefined {
  const head = tryOrUndefined(() => atob(data.slice(0, 16))) ?? "";
  const media_type = SIGNATURES.find(([signature]) => signature.test(head))?.[1];
  if (media_type === "application/pdf") return { type: "document", source: { type: "base64", media_type, data } };
  return media_type && { type: "image", source: { type: "base64", media_type, data } };
}

/** The API refuses a file whose stated type is not its real one, which is common for files from the web. */
export function withTrueType(block: MediaBlock): MediaBlock {
  const { type, source, cache_control } = block;
  if (source?.type === "content" && Array.isArray(source.content)) {
    const content = source.content.map((part) => (part.type === "image" ? withTrueType(part) : part));
    // The cast is safe unless an image turns out to be a PDF, which the API refuses here under either type.
    return { ...block, source: { ...source, content } } as MediaBlock;
  }
  if (source?.type !== "base64" || typeof source.data !== "string") return block;
  const real = mediaBlock(source.data.replace(/^data:[^,]{0,100};base64,/, ""));
  if (!real || deepEqual(real.source, source)) return block;
  // An image and a document have no other field in common.
  return { ...(real.type === type ? block : cache_control && { cache_control }), ...real };
}
