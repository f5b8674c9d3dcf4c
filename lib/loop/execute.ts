// Runs one call of one tool.

import { isTooDeep } from "../base/json.js";
import { shared } from "../base/shared.js";
import { messageOf, truncate } from "../base/text.js";
import { onAbort, setTimer } from "../base/waiting.js";
import { calling } from "../base/wording.js";
import type { ToolUse } from "../record/content.js";
import { isResult } from "../record/results.js";
import { type Call, hasPayload } from "../record/run.js";
import { failedCall } from "../record/tool-result.js";
import type { Accepted } from "../schema/contract.js";
import type { PlannedTool, ToolContext } from "./plan.js";
import type { Session } from "./session.js";
import { traceTool } from "./tracing.js";

export interface ReadyCall {
  use: ToolUse;
  tool: PlannedTool;
  checked: Accepted;
}

const MAX_ERROR_LENGTH = 4000;
const MAX_RESULT_DEPTH = 500;

const SESSION = Symbol.for("finial.session");
const sessions = shared("sessions", () => new WeakMap<AbortSignal, Session>());

/** The run whose tool was given this argument. One that was rebuilt from its fields is known by its signal. */
export function sessionOf(parent: ToolContext | undefined): Session | undefined {
  return parent && (Reflect.get(parent, SESSION) ?? sessions.get(parent.signal));
}

/** Never rejects, and never waits for a tool past its timeout or the run's halt. */
export function execute(session: Session, ready: ReadyCall): Promise<Call> {
  const { use, tool } = ready;
  return traceTool(use.id, use.name, async () => {
    const controller = new AbortController();
    const about = { signal: controller.signal, callId: use.id, context: session.settings.context, [SESSION]: session };
    sessions.set(about.signal, session);
    const cancels: (() => void)[] = [];
    const call = await new Promise<Call>((resolve) => {
      const giveUp = (why: string): void => {
        resolve(failedCall(use, why));
        controller.abort();
      };
      cancels.push(setTimer(tool.timeoutMs, () => giveUp(calling.timedOut(tool.timeoutMs ?? 0))));
      cancels.push(onAbort(session.signal, () => giveUp(calling.outcomeUnknown)));
      runTool(ready, about).then(resolve);
    });
    for (const cancel of cancels) cancel();
    return call;
  });
}

async function runTool(ready: ReadyCall, about: ToolContext): Promise<Call> {
  try {
    const returned = await ready.tool.run(ready.checked.value, about);
    if (returned instanceof Error) throw returned;
    return toCall(ready, returned);
  } catch (thrown) {
    return failedCall(ready.use, calling.failed(truncate(messageOf(thrown), MAX_ERROR_LENGTH)));
  }
}

function toCall({ use, checked }: ReadyCall, returned: unknown): Call {
  try {
    let value = returned;
    if (isResult(value)) {
      // A child's whole result would hand the supervisor a transcript, and pass off a stop as a success.
      if (!hasPayload(value) && value.stop !== "end_turn") return failedCall(use, calling.childStopped(value.stop));
      value = hasPayload(value) ? value.payload : value.output;
    }
    const result = JSON.parse(JSON.stringify(value, toJsonValue) ?? "null");
    if (isTooDeep(result, MAX_RESULT_DEPTH)) throw new RangeError(`it nests deeper than ${MAX_RESULT_DEPTH} levels`);
    return { id: use.id, name: use.name, input: checked.input, ok: true, result };
  } catch (thrown) {
    return failedCall(use, calling.unencodable(truncate(messageOf(thrown), MAX_ERROR_LENGTH)));
  }
}

/** For values that JSON refuses, or writes as `{}` or `null` and so would misreport to the model. */
function toJsonValue(_key: string, value: unknown): unknown {
  if (value instanceof Map || value instanceof Set) return [...value];
  if (value instanceof Error && Object.keys(value).length === 0) return String(value);
  return typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value)) ? String(value) : value;
}
