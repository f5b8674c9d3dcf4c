import { isObject } from "../base/json.js";

const CHARS_PER_TOKEN = 4;
/** About what the API counts for a large image, however many bytes it has. */
const IMAGE_TOKENS = 1600;

const known = new WeakMap<object, number>();

/** A rough count of the tokens in messages, tools or other parts of a prompt, none of which is ever changed. */
export function estimateTokens(parts: readonly object[]): number {
  return parts.reduce<number>((sum, part) => sum + (known.get(part) ?? measure(part)), 0);
}

function measure(part: object): number {
  let images = 0;
  const json = JSON.stringify(part, (_, value) => (isObject(value) && value.type === "image" ? ++images : value));
  const tokens = json.length / CHARS_PER_TOKEN + images * IMAGE_TOKENS;
  known.set(part, tokens);
  return tokens;
}
