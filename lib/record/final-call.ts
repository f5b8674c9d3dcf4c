import type { Ending } from "./run.js";

/** A final call leaves the stop that it followed, and adds its payload or the reason why it has none. */
export function afterFinalCall(after: Ending, { stop, payload, payloadInput, error, rejected }: Ending): Ending {
  if (stop === "finish") return { ...after, payload, payloadInput };
  const issues = rejected?.issues.map(({ path, message }) => (path ? `${path}: ${message}` : message));
  const detail = error?.message ?? issues?.join("\n");
  const message = `The final call ended with ${stop}${detail ? `: ${detail}` : "."}`;
  return { ...after, error: { name: stop, retryable: stop === "interrupted", ...error, message } };
}
