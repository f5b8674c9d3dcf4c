import { fromBase64 } from "../core/base/text.js";
import { tryOrUndefined } from "../core/base/try.js";
import { history } from "../core/base/wording.js";
import type { ResultPart } from "../core/record/content.js";
import { mediaBlock } from "../core/record/image.js";
import { IMAGE_TYPES, textBlock } from "../core/record/sendable.js";

/** A piece of an MCP tool's result as a block that the model can read. A kind that is unknown becomes a note. */
export function fromMcpContent(item: unknown): ResultPart {
  const { type, name = "", uri, resource } = Object(item);
  if (type === "resource_link") return textBlock(history.link(String(name), String(uri)));
  // An embedded resource holds text or bytes too, but one level down, and calls its bytes `blob`.
  const {
    text,
    blob,
    data = blob,
    mimeType = "application/octet-stream",
  } = Object(type === "resource" ? resource : item);
  if (typeof text === "string") return textBlock(text);
  return typeof data === "string" ? fromBytes(data, String(mimeType)) : textBlock(history.leftOut(String(type)));
}

function fromBytes(data: string, mimeType: string): ResultPart {
  const media_type = mimeType
    .toLowerCase()
    .replace(/\s*;.*/, "")
    .replace("image/jpg", "image/jpeg");
  const recognised = mediaBlock(data);
  if (recognised) return recognised;
  // The cast narrows the type to those that were just tested for.
  if (IMAGE_TYPES.includes(media_type))
    return { type: "image", source: { type: "base64", media_type, data } } as ResultPart;
  if (media_type === "application/pdf") return { type: "document", source: { type: "base64", media_type, data } };
  const isText = /^text\/|[/+](json|xml)$/.test(media_type);
  const bytes = isText && tryOrUndefined(() => fromBase64(data));
  return textBlock(bytes ? new TextDecoder().decode(bytes) : history.leftOut(mimeType));
}
