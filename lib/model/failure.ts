// Turns what a client throws into a failure. Each provider brings its own rules for telling the kinds apart.

import { isObject, type JsonObject, valueAt, withoutUndefined } from "../base/json.js";
import { Misuse } from "../base/misuse.js";
import { messageOf, truncate } from "../base/text.js";
import type { RunError } from "../record/run.js";
import type { Failure } from "./provider.js";

const MAX_MESSAGE_LENGTH = 2000;

/** Errors are read by their fields and not by `instanceof`: a Bedrock client may bring its own copy of the SDK. */
export function toRunError(thrown: unknown, retryable: boolean, client?: object): RunError {
  const { name, status, requestID }: JsonObject = isObject(thrown) ? thrown : {};
  return withoutUndefined({
    name: typeof name === "string" ? name : "Error",
    message: truncate(withoutKeys(messageOf(thrown), client), MAX_MESSAGE_LENGTH),
    retryable,
    status: typeof status === "number" ? status : undefined,
    requestId: typeof requestID === "string" ? requestID : undefined,
  });
}

/** A proxy's error page, or an error about a malformed header, can quote the key. */
export function withoutKeys(message: string, client: object = {}): string {
  return ["apiKey", "authToken"]
    .map((field): unknown => Reflect.get(client, field))
    .filter((secret): secret is string => typeof secret === "string" && secret.trim().length >= 8)
    .reduce((text, secret) => text.replaceAll(secret.trim(), "[key]"), message)
    .replace(/sk-ant-[\w-]+/g, "[key]");
}

/** The SDKs wrap what their `fetch` throws, such as a test's script running out. That is no failure of the API. */
export function rethrowMisuse(thrown: unknown): void {
  const misuse = [thrown, valueAt(thrown, ["cause"])].find((error) => error instanceof Misuse);
  if (misuse) throw misuse;
}

export function brokenStream(fault: string): Failure {
  return { kind: "transient", error: { name: "BrokenStream", message: `The stream ${fault}.`, retryable: true } };
}

export function retryAfterMs(thrown: unknown): number | undefined {
  const [ms, after] = [headerOf(thrown, "retry-after-ms"), headerOf(thrown, "retry-after")];
  return [Number(ms), Number(after) * 1000, Date.parse(after ?? "") - Date.now()].find(Number.isFinite);
}

export function headerOf(thrown: unknown, name: string): string | undefined {
  const headers = isObject(thrown) ? thrown.headers : undefined;
  return (headers instanceof Headers && headers.get(name)) || undefined;
}
