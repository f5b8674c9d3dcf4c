// The stored format as Zod schemas: they check what is read back, and `schemas/` is generated from them.

// A bundler keeps all of Zod, with every locale, if `z` is ever used as a value. So only its members are used here.
import * as z from "zod/v4-mini";
import { array, optional, string } from "zod/v4-mini";
import type { Repair } from "../schema/standard.js";
import {
  ALWAYS_PRESENT,
  type Block,
  type Call,
  type CallOutcome,
  type Checkpoint,
  DECISIONS,
  type FailedCall,
  FINAL_CALL_STOPS,
  type Message,
  STOPS,
  type Stop,
  type SucceededCall,
  VERSION,
} from "./run.js";

/** A type without `readonly`, and with its optional fields spelt out, so that a missing one makes a difference. */
type Spelt<T> = unknown extends T
  ? unknown
  : T extends Message | Block
    ? "the SDK's own type"
    : T extends readonly (infer Item)[]
      ? Spelt<Item>[]
      : T extends object
        ? { -readonly [K in keyof Required<T>]: Spelt<T[K]> }
        : T;

type Same<A, B> = [Spelt<A>, Spelt<B>] extends [Spelt<B>, Spelt<A>] ? true : false;

export interface Formats {
  checkpoint: z.ZodMiniType;
  result: z.ZodMiniType;
}

/** The schemas are built on first use, so that importing finial stays quick for a program that reads no record. */
export function defineFormats(): Formats {
  const amount = z.number().check(z.gte(0));
  const count = z.int().check(z.gte(0));
  const json: z.ZodMiniType<unknown> = z.union([
    string(),
    z.number(),
    z.boolean(),
    z.null(),
    array(z.unknown()),
    z.looseObject({}),
  ]);
  // These two are checked only as far as finial reads them, since the API keeps adding kinds of block.
  const blocks = array(z.looseObject({ type: string() }) as z.ZodMiniType as z.ZodMiniType<Block>);
  const message = z.object({ role: string(), content: z.union([string(), blocks]) }) as z.ZodMiniType<Message>;
  const messages = array(message);
  const usage = z.object({
    inputTokens: amount,
    outputTokens: amount,
    cacheReadTokens: amount,
    cacheWriteTokens: amount,
  });
  const error = z.object({
    name: string(),
    message: string(),
    retryable: z.boolean(),
    status: optional(count),
    requestId: optional(string()),
  });
  const request = { id: string(), name: string(), input: json };
  const flag = optional(z.literal(true));
  const shownToPerson = { input: json, parsedInput: optional(json), needs: optional(z.enum(["result", "outcome"])) };
  const pending = z.object({ ...request, ...shownToPerson, error: optional(error), via: optional(array(string())) });
  const outcome = {
    edited: flag,
    decidedBy: optional(string()),
    ok: z.boolean(),
    result: json,
    notRun: flag,
    outcomeUnknown: flag,
    error: optional(error),
    fromAgent: flag,
  };
  const call = z.object({ ...request, ...outcome, childCalls: optional(array(z.object({ ...request, ...outcome }))) });
  const calls = array(call as z.ZodMiniType<Call>);

  const details = {
    payloadInput: json,
    confidence: amount,
    votes: array(z.object({ value: json, count })),
    quotes: array(z.object({ path: string(), text: string(), callId: optional(string()) })),
    output: string(),
    partial: string(),
    rejected: z.object({ input: json, issues: array(z.object({ path: string(), message: string() })) }),
    pending: array(pending),
    stopDetails: z.looseObject({}),
    error,
  };
  const ending = z.extend(z.partial(z.object({ ...details, payload: z.unknown() })), { stop: z.enum(STOPS) });

  const turn = z.object({
    requestId: optional(string()),
    model: optional(string()),
    usage,
    costUsd: optional(amount),
    ms: amount,
    apiStopReason: z.nullable(string()),
    decision: z.enum(DECISIONS),
    reason: optional(string()),
    message: optional(count),
    text: optional(string()),
    discarded: optional(blocks),
    rejected: optional(details.rejected),
    repairs: optional(array(z.object({ path: string(), slip: string() as z.ZodMiniType<Repair["slip"]> }))),
    finalCall: flag,
    summary: flag,
    sample: flag,
  });

  const decidedBy = optional(string());
  const openCall = z.object({
    id: string(),
    key: string(),
    question: optional(
      z.object({
        ...shownToPerson,
        edited: flag,
        revision: optional(count),
        approvedBefore: optional(json),
        times: count,
      }),
    ),
    decision: optional(
      z.discriminatedUnion("kind", [
        z.object({ kind: z.literal("approve"), edit: optional(json), parsedInput: optional(json), decidedBy }),
        z.object({ kind: z.literal("deny"), reason: string(), decidedBy }),
        z.object({ kind: z.literal("result"), result: json, shown: optional(json), error: optional(error), decidedBy }),
      ]),
    ),
    started: flag,
    child: optional(z.lazy((): z.ZodMiniType<Checkpoint> => checkpoint)),
    error: optional(error),
    outcome: optional(z.extend(call, { shown: optional(json) }) as z.ZodMiniType<CallOutcome>),
  });
  const openCalls = z.object({ kind: z.literal("calls"), calls: array(openCall) });
  const open = z.discriminatedUnion("kind", [
    openCalls,
    z.object({ kind: z.literal("text"), text: string() }),
    z.object({ kind: z.literal("stop"), ending }),
  ]);

  const summary = optional(
    z.object({ text: string(), calls: array(string()), task: array(count), upTo: count, at: count }),
  );
  const finalCall = optional(z.object({ after: optional(ending), attempts: messages }));
  const withdrawn = z.object({ at: count, turn: count, messages, calls, earlierCalls: count, summary, finalCall });

  const limit = optional(z.nullable(amount));
  const checkpoint = z.object({
    version: z.literal(VERSION),
    id: string(),
    labels: z.record(string(), z.union([string(), z.number(), z.boolean()])),
    agent: optional(string()),
    model: string(),
    startedAt: string(),
    fingerprint: string(),
    input: optional(json),
    messages,
    steps: count,
    usage,
    costUsd: optional(amount),
    apiStopReason: z.nullable(string()),
    turns: array(turn),
    calls,
    progress: z.object({
      rejections: count,
      reminders: count,
      cutOffs: count,
      inputMessages: optional(count),
      needsContext: flag,
      typedInput: optional(string()),
      own: optional(z.object({ model: optional(string()), costUsd: limit, tokens: limit, client: flag, system: flag })),
      followUp: optional(count),
      held: optional(messages),
      earlierCalls: optional(count),
      summary,
      container: optional(string()),
      fallback: optional(z.object({ index: count, from: string() })),
      handovers: optional(array(z.object({ from: count, ending, tokens: amount, withdrawn: optional(withdrawn) }))),
      failedFallback: optional(count),
      loweredCap: optional(count),
      summaryFailedAt: optional(count),
      earlierTurns: optional(count),
      knownCostUsd: optional(amount),
      open: optional(open),
      unfinished: optional(openCalls),
      finalCall,
      vote: optional(z.object({ messages: count, turn: count, first: ending, received: array(count) })),
    }),
  });

  // A field that is added to the types in run.ts and not here, or the other way round, does not compile.
  true satisfies Same<z.output<typeof checkpoint>, Checkpoint>;
  true satisfies Same<keyof z.output<typeof call> | "~pending", keyof FailedCall | keyof SucceededCall>;

  const noPayload = { payload: optional(z.never()), payloadInput: optional(z.never()) };
  const required: Partial<Record<Stop, keyof typeof details>> = { finish: "payloadInput", ...ALWAYS_PRESENT };
  const member = (stop: Stop): z.ZodMiniObject => {
    const field = required[stop];
    const mayHavePayload = stop === "finish" || FINAL_CALL_STOPS.some((other) => other === stop);
    return z.object({
      ...checkpoint.shape,
      ...ending.shape,
      ...(mayHavePayload ? {} : noPayload),
      ...(field && { [field]: details[field] }),
      stop: z.literal(stop),
    });
  };
  const [first, ...others] = STOPS;
  return { checkpoint, result: z.discriminatedUnion("stop", [member(first), ...others.map(member)]) };
}
