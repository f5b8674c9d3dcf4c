// What a model can take. The limits are the highest of any platform. A platform that takes less refuses the request
// itself, and that costs nothing.

import { plural } from "../base/text.js";
import { IMAGE_TYPES, MAX_IMAGE_LENGTH } from "../record/sendable.js";
import type { Media } from "../record/size.js";

const MEGABYTE = 2 ** 20;
export const MAX_REQUEST_BYTES = 128 * MEGABYTE;
const LARGE_WINDOW = 1_000_000;

/** Context windows in tokens. The first matching pattern applies. */
const WINDOWS: [model: RegExp, tokens: number][] = [
  [/claude-(3|haiku-4|opus-4([-.][015]\b|[-@]\d{8}|$))/, 200_000],
  [/claude-(opus|sonnet|haiku|fable|mythos)-[45]\b/, LARGE_WINDOW],
  [/gpt-4o/, 128_000],
  [/gpt-5([-.]\d)?-(mini|nano)/, 400_000],
];

export function windowOf(model: string): number {
  return WINDOWS.find(([pattern]) => pattern.test(model))?.[1] ?? Infinity;
}

/** Why none of these models can take these files in one request. Undefined if one of them can, or may. */
export function mediaProblem(media: readonly Media[], models: readonly string[]): string | undefined {
  const problems = models.map((model) => (model.includes("claude") ? problemForClaude(media, model) : undefined));
  return problems.includes(undefined) ? undefined : problems[0];
}

function problemForClaude(media: readonly Media[], model: string): string | undefined {
  const images = media.filter((file) => file.kind === "image");
  const pages = media.reduce((sum, file) => sum + (file.kind === "pdf" ? (file.pages ?? 0) : 0), 0);
  const bytes = media.reduce((sum, { length }) => sum + length, 0);
  const most = windowOf(model) < LARGE_WINDOW ? 100 : 600;

  const problem = media.map((file) => fileProblem(file, images.length)).find(Boolean);
  if (problem) return problem;
  if (pages > most)
    return `There are ${plural(pages, "PDF page")}, and ${model} takes ${most} in a request. Split the document.`;
  if (images.length > most)
    return `There are ${plural(images.length, "image")}, and ${model} takes ${most} in a request.`;
  if (bytes <= MAX_REQUEST_BYTES) return undefined;
  return `The request would be ${megabytes(bytes)} with its files as base64, and the API takes ${megabytes(MAX_REQUEST_BYTES)}.`;
}

function fileProblem(file: Media, imageCount: number): string | undefined {
  const types = file.kind === "image" ? IMAGE_TYPES : ["application/pdf"];
  if (file.length > 0 && !types.includes(file.type))
    return `The ${file.kind === "image" ? "image" : "document"} must be of the type ${types.join(", ")}. Convert it.`;
  if (file.kind === "pdf") {
    if (!file.isEncrypted) return undefined;
    return "The PDF is encrypted, and the API reads only one that is not. Save a copy without a password.";
  }
  const { length, dimensions } = file;
  if (length > MAX_IMAGE_LENGTH)
    return `The image is ${megabytes(length)} as base64, and the API takes ${megabytes(MAX_IMAGE_LENGTH)}. Scale it down.`;
  const [maxSide, condition] = imageCount > 20 ? [3000, " when there are more than 20 images"] : [8000, ""];
  if (!dimensions || Math.max(dimensions.width, dimensions.height) <= maxSide) return undefined;
  return `The image is ${dimensions.width} by ${dimensions.height} pixels, and the API takes ${maxSide} a side${condition}. Scale it down.`;
}

/** Rounds up, so that a size just past a limit does not read as equal to it. */
export function megabytes(bytes: number): string {
  return `${Math.ceil((bytes / MEGABYTE) * 10) / 10} MB`;
}
