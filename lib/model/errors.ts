import { isObject, withoutUndefined } from "../base/json.js";
import { messageOf, truncate } from "../base/text.js";
import type { RunError } from "../record/run.js";
import type { Client } from "./client.js";

/** The HTTP status of each error type, for errors that come inside a stream or a batch and so have none. */
export const STATUS_BY_TYPE: Record<string, number> = {
  invalid_request_error: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
  rate_limit_error: 429,
  api_error: 500,
  timeout_error: 504,
  overloaded_error: 529,
};

/** Errors are told by their fields and not by `instanceof`: a Bedrock client may bring its own copy of the SDK. */
export function toRunError(thrown: unknown, client?: Client): RunError {
  const { name, status, type, requestID } = isObject(thrown) ? thrown : ({} as Record<string, unknown>);
  const code = typeof status === "number" ? status : STATUS_BY_TYPE[String(type)];
  const isConnection = /^(APIConnection|Retryable)/.test(String(name));
  return withoutUndefined({
    name: typeof name === "string" ? name : "Error",
    message: truncate(withoutKeys(messageOf(thrown), client), 2000),
    retryable: code === undefined ? isConnection : [408, 409, 429].includes(code) || code >= 500,
    status: typeof status === "number" ? status : undefined,
    requestId: typeof requestID === "string" ? requestID : undefined,
  });
}

/** A proxy's error page, or the complaint about a malformed header, can quote the key. */
export function withoutKeys(message: string, client: Client | undefined): string {
  const secrets = ["apiKey", "authToken"].map((field): unknown => Reflect.get(client ?? {}, field));
  return secrets
    .filter((secret): secret is string => typeof secret === "string" && secret.trim().length >= 8)
    .reduce((text, secret) => text.replaceAll(secret.trim(), "[key]"), message)
    .replace(/sk-ant-[\w-]+/g, "[key]");
}

export function isPromptTooLong({ status, message }: RunError): boolean {
  return status === 400 && /prompt is too long|input is too long/i.test(message);
}

export function isCapRefused({ status, message }: RunError): boolean {
  return status === 400 && message.includes("max_tokens");
}

export function isRateLimit({ status }: RunError): boolean {
  return status === 429 || status === 529;
}

/** Whether every other request would fail the same way: a bad or missing key, no credit, an unknown model. */
export function isFatal({ name, status, message }: RunError, thrown: unknown): boolean {
  if (status === undefined) return name === "CredentialsError" || /authentication method/i.test(message);
  if (status === 400) return /credit balance|usage limits|model identifier/i.test(message);
  if (status === 404) return !/\b(file|container|skill)\b/i.test(message);
  return [401, 402, 403].includes(status) || (status === 429 && headerOf(thrown, "x-should-retry") === "false");
}

export function retryAfterMs(thrown: unknown): number | undefined {
  const [ms, after] = [headerOf(thrown, "retry-after-ms"), headerOf(thrown, "retry-after")];
  return [Number(ms), Number(after) * 1000, Date.parse(after ?? "") - Date.now()].find(Number.isFinite);
}

function headerOf(thrown: unknown, name: string): string | undefined {
  const headers = isObject(thrown) ? thrown.headers : undefined;
  return (headers instanceof Headers && headers.get(name)) || undefined;
}
