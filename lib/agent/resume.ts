// From a stored record back to a result, or to a state that the loop can go on with.

import { deepCopy, deepFreeze, isObject } from "../base/json.js";
import { assert, assertOptions } from "../base/misuse.js";
import { messageOf } from "../base/text.js";
import { calling } from "../base/wording.js";
import { abandonCalls } from "../loop/answers.js";
import { drive } from "../loop/loop.js";
import { LostInput } from "../loop/payload.js";
import type { State } from "../loop/session.js";
import { remind } from "../loop/text.js";
import { blocksOf, isThinking, toolUses, withBlocks } from "../record/content.js";
import { parseRecord } from "../record/parse.js";
import { type Block, type Checkpoint, hasPayload, type Message, type Run } from "../record/run.js";
import { assertPrice, type Definition } from "./definition.js";
import { freshState, parseInput, RUN_OPTIONS, type Task, toSetup, userMessage } from "./start.js";
import type { ResumeOptions } from "./types.js";

export async function restore({ plan }: Definition, run: Run): Promise<Run> {
  if (!hasPayload(run)) return deepFreeze(run);
  assert(
    plan.finish,
    "This result has a payload, and this agent has no `finish` schema to read it with. Use parseRun().",
  );
  const checked = await plan.finish.check(plan.finish.wrap(run.payloadInput), false);
  const faults = checked.issues?.map(({ path, message }) => `${path}: ${message}`).join("\n");
  assert(
    !checked.issues,
    `The stored payload does not fit this agent's \`finish\` schema. parseRun() reads it untyped.\n${faults}`,
  );
  return deepFreeze({ ...run, payload: deepCopy(checked.value) });
}

/** `task` is the run's input, for a caller that still has it. */
export async function resume(definition: Definition, from: unknown, options: ResumeOptions, task?: Task): Promise<Run> {
  assertOptions("resume()", options, [...RUN_OPTIONS, "message", "approvals"]);
  const { message, approvals } = options;
  const record = parseRecord(from);
  const run = "stop" in record ? record : undefined;
  if (run && message === undefined && (hasPayload(run) || run.stop === "end_turn")) {
    return definition.plan.results.has(Object(from)) ? (from as Run) : restore(definition, run);
  }

  checkOrder(record, options);
  const setup = toSetup(definition, options);
  const { plan, prefix, limits } = setup;
  let state = toState(record, options, plan.model, prefix.fingerprint);
  if (message !== undefined) {
    const messages = followUp(state, plan.finishName, userMessage(message, "`message`"));
    const fresh = freshState(setup, { labels: state.labels, id: options.id }, messages, state.input);
    const { container, inputMessages } = state.progress;
    state = { ...fresh, calls: state.calls, progress: { ...fresh.progress, container, inputMessages } };
  } else {
    if (state.costUsd === undefined)
      assertPrice({ ...plan, price: undefined, model: record.model }, "`limits.costUsd`", limits.costUsd);
    if (approvals) approve(state, approvals);
    if (!plan.format) state.progress.finalCall = undefined;
    const endsInProse = run?.stop === "end_turn_without_finish";
    if (endsInProse && plan.finishName) remind(state, plan.finishName);
  }
  return drive({ ...setup, state, input: task ? task.input : await inputOf(definition, state), streaming: false });
}

function toState(record: Checkpoint, options: ResumeOptions, model: string, fingerprint: string): State {
  const { version, startedAt, input, messages, usage, costUsd } = record;
  return {
    version,
    id: options.id ?? record.id,
    labels: { ...record.labels, ...options.labels },
    model,
    startedAt,
    fingerprint,
    input,
    // Thinking is bound to the system prompt and tools that it was written under.
    messages: fingerprint === record.fingerprint ? [...messages] : without(messages, isThinking),
    usage,
    costUsd,
    turns: [...record.turns],
    calls: [...record.calls],
    progress: { ...record.progress },
  };
}

function followUp(state: State, finishName: string | undefined, message: Message): Message[] {
  abandonCalls(state, finishName, calling.notApproved);
  const blocks = state.messages.flatMap(blocksOf);
  const answered = new Set(blocks.flatMap((block) => ("tool_use_id" in block ? [block.tool_use_id] : [])));
  const isUnanswered = (block: Block): boolean => block.type === "server_tool_use" && !answered.has(block.id);
  // Only the API can answer its own tools, and it takes no new word from the user until it has.
  const history = blocks.some(isUnanswered)
    ? without(state.messages, (block) => isUnanswered(block) || isThinking(block))
    : state.messages;
  return [...history, message];
}

function without(messages: readonly Message[], isUnwanted: (block: Block) => boolean): Message[] {
  return messages.flatMap((message) => {
    if (typeof message.content === "string") return [message];
    const content = message.content.filter((block) => !isUnwanted(block));
    return content.length > 0 ? [withBlocks(message, content)] : [];
  });
}

function approve(state: State, approvals: NonNullable<ResumeOptions["approvals"]>): void {
  const { open } = state.progress;
  if (open?.kind !== "calls") return;
  const decided = Object.entries(deepCopy(approvals)).map(([id, approval]) => ({ id, approval }));
  state.progress.open = { ...open, approvals: [...open.approvals, ...decided] };
}

/** Checks what a record is to be resumed with. */
export function checkOrder(
  record: Checkpoint,
  { message, approvals }: Pick<ResumeOptions, "message" | "approvals">,
): void {
  if (message !== undefined) userMessage(message, "`message`");
  if (!approvals) return;
  assert(
    message === undefined,
    "Give `approvals` or `message`, not both: a message answers pending calls as not approved.",
  );
  assert(isObject(approvals), "`approvals` must map call ids to `true` or `{ deny: reason }`.");
  const ids = toolUses(blocksOf(record.messages.at(-1))).map(({ id }) => id);
  for (const [id, approval] of Object.entries(approvals)) {
    assert(
      ids.includes(id),
      `\`approvals\` names ${id}, which is not an open call. Open: ${ids.join(", ") || "none"}.`,
    );
    const isDenial = isObject(approval) && typeof approval.deny === "string";
    assert(approval === true || isDenial, `\`approvals["${id}"]\` must be \`true\` or \`{ deny: reason }\`.`);
  }
}

/** An input that no longer parses, such as a Date that became a string, fails only a `verify` that reads it. */
async function inputOf({ input: schema, plan }: Definition, { input, messages, progress }: State): Promise<unknown> {
  if (!plan.verify) return undefined;
  if (!schema) return input ?? deepFreeze(messages.slice(0, progress.inputMessages));
  const mend = "A resumed run has its input as JSON, so let the schema take that, as z.coerce.date() does.";
  return parseInput(schema, deepCopy(input)).catch((thrown) => new LostInput(`${messageOf(thrown)} ${mend}`));
}
