import { isObject, type JsonObject } from "../../base/json.js";
import { messageOf } from "../../base/text.js";
import { headerOf, retryAfterMs, toRunError } from "../failure.js";
import type { Failure } from "../provider.js";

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

export function toFailure(thrown: unknown, client?: object, isStreaming: boolean = false): Failure {
  const { name, status, type }: JsonObject = isObject(thrown) ? thrown : {};
  const code = typeof status === "number" ? status : STATUS_BY_TYPE[String(type)];
  // The SDK lets the parser's error through when a 200 holds broken JSON.
  const isConnection =
    /^(APIConnection|Retryable|SyntaxError)/.test(String(name)) || (isStreaming && typeof type !== "string");
  const retryable = code === undefined ? isConnection : [408, 409, 429].includes(code) || code >= 500;
  const error = toRunError(thrown, retryable, client);
  const kind = kindOf(thrown, error.name, error.status) ?? (retryable ? "transient" : "other");
  return { kind, error, retryAfterMs: retryAfterMs(thrown), cause: thrown };
}

function kindOf(thrown: unknown, name: string, status: number | undefined): Failure["kind"] | undefined {
  const says = (pattern: RegExp): boolean => pattern.test(messageOf(thrown));
  if (status === undefined)
    return name === "CredentialsError" || says(/authentication method/i) ? "account" : undefined;
  if (status === 400 && says(/prompt is too long|input is too long/i)) return "too_long";
  if (status === 400 && says(/credit balance|usage limits|model identifier/i)) return "account";
  if (status === 400 && says(/max_tokens/)) return "cap_refused";
  if ([401, 402, 403].includes(status) || (status === 404 && !says(/\b(file|container|skill)\b/i))) return "account";
  if (status === 429 && headerOf(thrown, "x-should-retry") === "false") return "account";
  return status === 429 || status === 529 ? "rate_limit" : undefined;
}
