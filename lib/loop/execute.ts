// Runs one call of one tool.

import { isObject, isTooDeep } from "../base/json.js";
import { messageOf, truncate } from "../base/text.js";
import { setTimer } from "../base/waiting.js";
import { calling } from "../base/wording.js";
import type { ToolUse } from "../record/content.js";
import { type Call, hasPayload, type Run, VERSION } from "../record/run.js";
import type { Accepted } from "../schema/contract.js";
import { failed } from "./answers.js";
import type { PlannedTool, ToolContext } from "./plan.js";
import type { Session } from "./session.js";
import { traceTool } from "./tracing.js";

export interface ReadyCall {
  use: ToolUse;
  tool: PlannedTool;
  checked: Accepted;
}

const SESSION = Symbol("finial.session");
const CONTROLLER = Symbol("finial.controller");
const MAX_ERROR_LENGTH = 4000;
const MAX_RESULT_DEPTH = 500;

const sessions = new WeakMap<AbortSignal, Session>();

/** The run whose tool was given this argument. One that was rebuilt from its fields is known by its signal. */
export function sessionOf(parent: ToolContext | undefined): Session | undefined {
  return parent && (Reflect.get(parent, SESSION) ?? sessions.get(parent.signal));
}

/** Never rejects, and never waits for a tool past its timeout or the run's halt. */
export function execute(session: Session, ready: ReadyCall): Promise<Call> {
  const { id, name } = ready.use;
  return session.isTraced ? traceTool(id, name, () => race(session, ready)) : race(session, ready);
}

function race(session: Session, ready: ReadyCall): Promise<Call> {
  const { use, tool, checked } = ready;
  return new Promise((resolve) => {
    const controller = new AbortController();
    const settle = (call: Call): void => {
      cancelTimer();
      session.running.delete(abandon);
      resolve(call);
    };
    const abandon = (why: string = calling.outcomeUnknown): void => {
      settle(failed(use, why));
      controller.abort();
    };
    const cancelTimer = setTimer(tool.timeoutMs, () => abandon(calling.timedOut(tool.timeoutMs ?? 0)));
    session.running.add(abandon);
    const about = {
      callId: use.id,
      context: session.context,
      [SESSION]: session,
      [CONTROLLER]: controller,
    };
    const fail = (thrown: unknown): void =>
      settle(failed(use, calling.failed(truncate(messageOf(thrown), MAX_ERROR_LENGTH))));
    try {
      Promise.resolve(tool.run(checked.value, withSignal(about))).then(
        (returned) => (returned instanceof Error ? fail(returned) : settle(toCall(ready, returned))),
        fail,
      );
    } catch (thrown) {
      fail(thrown);
    }
  });
}

/** Node makes a controller's signal at its first use, at the cost of half a step, and many tools never use theirs. */
function withSignal(about: Omit<ToolContext, "signal">): ToolContext {
  return Object.defineProperty(about, "signal", { enumerable: true, get: getSignal }) as ToolContext;
}

function getSignal(this: { [CONTROLLER]: AbortController; [SESSION]: Session }): AbortSignal {
  const { signal } = this[CONTROLLER];
  sessions.set(signal, this[SESSION]);
  return signal;
}

function toCall({ use, checked }: ReadyCall, returned: unknown): Call {
  try {
    let value = returned;
    if (isRun(value)) {
      // A child's whole result would hand the supervisor a transcript, and pass off a stop as a success.
      if (!hasPayload(value) && value.stop !== "end_turn") return failed(use, calling.childStopped(value.stop));
      value = hasPayload(value) ? value.payload : value.output;
    }
    const result = typeof value === "string" ? value : asJson(value);
    if (isTooDeep(result, MAX_RESULT_DEPTH)) throw new RangeError(`it nests deeper than ${MAX_RESULT_DEPTH} levels`);
    return { id: use.id, name: use.name, input: checked.input, ok: true, result };
  } catch (thrown) {
    return failed(use, calling.unencodable(truncate(messageOf(thrown), MAX_ERROR_LENGTH)));
  }
}

/** JSON writes a Map or a Set as `{}`, which would tell the model that it is empty. */
function asJson(value: unknown): unknown {
  const text = JSON.stringify(value) ?? "null";
  const listed = (_: string, held: unknown): unknown => (held instanceof Map || held instanceof Set ? [...held] : held);
  return JSON.parse(text.includes("{}") ? JSON.stringify(value, listed) : text);
}

function isRun(value: unknown): value is Run {
  return isObject(value) && value.version === VERSION && "stop" in value && "fingerprint" in value && "turns" in value;
}
