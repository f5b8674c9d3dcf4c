// Turns what a client throws into a failure. Each provider brings its own rules for telling the kinds apart.

import { isObject, type JsonObject, valueAt, withoutUndefined } from "../base/json.js";
import { Misuse } from "../base/misuse.js";
import { shared } from "../base/shared.js";
import { messageOf, truncate } from "../base/text.js";
import type { RunError } from "../record/run.js";
import { roomForReply, saysContextIsFull } from "./context-errors.js";
import type { Failure, Outcome, Reply } from "./provider.js";

const MAX_MESSAGE_LENGTH = 2000;

/** Maps errors to a kind of failure. A rule applies if all of its conditions match, and the first such rule wins. */
export interface ErrorRule {
  readonly kind: Failure["kind"];
  readonly status?: readonly number[];
  readonly code?: RegExp;
  /** Tested against the error's name, its message and its causes. */
  readonly text?: RegExp;
}

/** What a provider has read from an error. */
interface ErrorFacts {
  /** The HTTP status that it has, or would have had outside a stream. */
  readonly status: number | undefined;
  readonly code: string;
  readonly isConnection: boolean;
}

/** Words which suggest that the error is about this request's content. */
const ABOUT_CONTENT = /\b(input|prompt|content|image|file|flagged|moderation)\b/i;
const ABOUT_ACCOUNT = /\b(models?|(api.?)?key|credentials?|account|billing|credits?|quota|country|region)\b/i;

/** The default meaning of each status, used when none of the provider's rules applies. */
const BY_STATUS: ErrorRule[] = [
  // A 403 can be about one input or about the account. Unless it says which, a dataset lets its other rows decide.
  { kind: "other", status: [403], text: ABOUT_CONTENT },
  { kind: "account", status: [403], text: ABOUT_ACCOUNT },
  { kind: "account", status: [401, 402, 404] },
  { kind: "too_large", status: [413] },
  { kind: "rate_limit", status: [429, 529] },
  { kind: "transient", status: [408, 409] },
];

/** A full context comes as a 400 from most servers, but also as a 403, 413, 422 or 500. */
const NEVER_ABOUT_CONTEXT = [401, 402, 408, 429, 503, 504, 529];

export function classifyError(
  thrown: unknown,
  rules: ErrorRule[],
  client: object | undefined,
  facts: ErrorFacts,
): Failure {
  const kind = kindOf(thrown, rules, facts);
  const error = toRunError(thrown, kind === "transient" || kind === "rate_limit", client);
  const room = kind === "too_long" ? roomForReply(error.message) : undefined;
  return { kind, error, ...(room !== undefined && { room }), retryAfterMs: retryAfterMs(thrown), cause: thrown };
}

function kindOf(thrown: unknown, rules: ErrorRule[], { status, code, isConnection }: ErrorFacts): Failure["kind"] {
  const text = textOf(thrown);
  if (status === 429 && isLargerThanTheLimit(text)) return "too_large";
  if (status === 429 && headerOf(thrown, "x-should-retry") === "false") return "account";
  if (status !== undefined && !NEVER_ABOUT_CONTEXT.includes(status) && saysContextIsFull(`${text}\n${code}`)) {
    return "too_long";
  }
  const applies = (rule: ErrorRule): boolean =>
    rule.status?.includes(status ?? 0) !== false && rule.code?.test(code) !== false && rule.text?.test(text) !== false;
  const isTransient = status === undefined ? isConnection : status >= 500;
  return [...rules, ...BY_STATUS].find(applies)?.kind ?? (isTransient ? "transient" : "other");
}

/** Detects a 429 for a request that alone exceeds the tokens-per-minute limit. Waiting would not help. */
function isLargerThanTheLimit(text: string): boolean {
  const [limit, requested] = [/\blimit:? (\d[\d,]*)/i, /\brequested:? ~?(\d[\d,]*)/i].map((pattern) =>
    Number(pattern.exec(text)?.[1]?.replaceAll(",", "")),
  );
  return Number(requested) > Number(limit) || /request (is )?too large/i.test(text);
}

function textOf(thrown: unknown, depth: number = 3): string {
  const { name = "", code = "", cause }: JsonObject = isObject(thrown) ? thrown : {};
  const own = `${String(name)} ${String(code)} ${truncate(messageOf(thrown), MAX_MESSAGE_LENGTH)}`;
  return cause && depth > 0 ? `${own}\n${textOf(cause, depth - 1)}` : own;
}

/** For a 200 whose body is not a model response. If it has usage then it was billed, and must still be counted. */
export function notAReply(body: unknown, client: object, billed?: Reply): Outcome {
  const shown = truncate(withoutKeys(JSON.stringify(body) ?? "nothing", client), 200);
  const error = {
    name: "NotAMessage",
    message: `The API returned 200, but the body is not a model response: ${shown}`,
    retryable: !billed,
  };
  return billed ? { ...billed, failure: { kind: "other", error } } : { kind: "transient", error };
}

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

/** A stored error does not say which kind of failure it was, so this process remembers that of its own errors. */
const accountErrors = shared("accountErrors", () => new WeakSet<RunError>());

export function errorOf({ kind, error }: Failure): RunError {
  if (kind === "account") accountErrors.add(error);
  return error;
}

/** Whether every other request would fail too, until someone has put a key, a bill or a model's name right. */
export function isAccountError(error: RunError): boolean {
  return accountErrors.has(error);
}

/** Removes API keys from a message. A proxy's error page, or an error about a malformed header, can quote the key. */
function withoutKeys(message: string, client: object = {}): string {
  return ["apiKey", "authToken"]
    .map((field): unknown => Reflect.get(client, field))
    .filter((secret): secret is string => typeof secret === "string" && secret.trim().length >= 8)
    .reduce((text, secret) => text.replaceAll(secret.trim(), "[key]"), message)
    .replace(/\bsk-(ant-[\w-]+|[\w*-]{8,})/g, "[key]");
}

/** Rethrows a programming error, such as a test script running out, even if the SDK has wrapped it in its own error. */
export function rethrowMisuse(thrown: unknown): void {
  const misuse = [thrown, valueAt(thrown, ["cause"])].find((error) => error instanceof Misuse);
  if (misuse) throw misuse;
}

export function brokenStream(fault: string): Failure {
  return { kind: "transient", error: { name: "BrokenStream", message: `The stream ${fault}.`, retryable: true } };
}

function retryAfterMs(thrown: unknown): number | undefined {
  const [ms, after] = [headerOf(thrown, "retry-after-ms"), headerOf(thrown, "retry-after")];
  return [Number(ms), Number(after) * 1000, Date.parse(after ?? "") - Date.now()].find(Number.isFinite);
}

function headerOf(thrown: unknown, name: string): string | undefined {
  const headers = isObject(thrown) ? thrown.headers : undefined;
  return (headers instanceof Headers && headers.get(name)) || undefined;
}
