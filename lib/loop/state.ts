// The one writer of a run's state. Everything else reads it, and asks for a change by name.

import { deepFreeze, withoutUndefined } from "../base/json.js";
import { calling, finishing } from "../base/wording.js";
import type { Reply } from "../model/provider.js";
import { blocksOf, type ToolUse, textsOf, toolUses } from "../record/content.js";
import { type Delta, type Kept, lengthsOf, NOTHING_KEPT, withoutKept } from "../record/delta.js";
import { afterFinalCall } from "../record/final-call.js";
import type {
  Answer,
  Call,
  Checkpoint,
  Ending,
  Message,
  OpenCalls,
  Progress,
  Run,
  Turn,
  Usage,
} from "../record/run.js";
import { sendable, sendableNext } from "../record/sendable.js";
import { failedCall, toToolResult, withoutShown } from "../record/tool-result.js";
import { addUsage, knownCostOf, totalTokens } from "../record/usage.js";
import type { Repair } from "../schema/standard.js";
import type { Decision } from "./classify.js";

/** Entries are replaced and never changed, so that a checkpoint can share them. */
interface Data extends Checkpoint {
  model: string;
  messages: Message[];
  turns: Turn[];
  calls: Call[];
  usage: Usage;
  costUsd?: number | undefined;
  progress: Progress;
}

export class RunState {
  readonly #data: Data;
  readonly #finishName: string | undefined;
  /** Calls that are stored as `started`, though their tools have not been invoked yet. */
  readonly #notInvoked = new Set<string>();
  readonly #callIds = new Set<string>();
  #saved: Kept = { ...NOTHING_KEPT };
  #ending: Ending | undefined;

  constructor(from: Checkpoint, finishName: string | undefined) {
    const { messages, turns, calls, progress } = from;
    this.#data = { ...from, messages: [...messages], turns: [...turns], calls: [...calls], progress: { ...progress } };
    this.#finishName = finishName;
    for (const message of messages) for (const { id } of toolUses(blocksOf(message))) this.#callIds.add(id);
  }

  get current(): Omit<Checkpoint, "steps" | "apiStopReason"> {
    return this.#data;
  }

  get ending(): Ending | undefined {
    return this.#ending;
  }

  /** The first ending wins: a payload that has passed outlasts an abort, and nothing follows an abort. */
  end(ending: Ending): void {
    this.#ending ??= ending;
  }

  /**
   * The rule about halts. A halted run's result goes out at once, while its loop may still be awaiting something.
   * Every change but `addSpend` passes through here and throws, which stops what is left of that loop.
   */
  throwIfEnded(): void {
    if (this.#ending) throw new Error(`The run has ended with ${this.#ending.stop}.`);
  }

  #edit(): Data {
    this.throwIfEnded();
    return this.#data;
  }

  /** Allowed after a halt too, when a child agent counts the reply that was cut short. */
  addSpend(usage: Usage, costUsd: number | undefined): void {
    const data = this.#data;
    const wasKnown = data.costUsd !== undefined || totalTokens(data.usage) === 0;
    data.usage = addUsage(data.usage, usage);
    const known = knownCostOf(data) + (costUsd ?? 0);
    // A cost that is unknown once stays unknown, but budgets still need the part that is known.
    if (wasKnown && costUsd !== undefined) data.costUsd = known;
    else [data.costUsd, data.progress.knownCostUsd] = [undefined, known || undefined];
  }

  #append(message: Message): void {
    const { messages } = this.#edit();
    const next = sendableNext(message, messages.length, this.#callIds);
    if (next) messages.push(next);
  }

  /** For what the API has refused, and so has never answered. */
  replaceMessages(from: number, replacement: readonly Message[]): void {
    const data = this.#edit();
    data.messages = [...data.messages.slice(0, from), ...replacement];
    this.#saved.messages = Math.min(this.#saved.messages, from);
  }

  recordReply(reply: Reply, decision: Decision, { ms, isSummary }: { ms: number; isSummary: boolean }): void {
    const { messages, turns, progress } = this.#edit();
    const isKept = decision.discardReason === undefined;
    const index = messages.length;
    const isAside = progress.finalCall !== undefined || isSummary;
    if (isKept && !isAside) this.#append({ role: "assistant", content: reply.content });
    const turn: Turn = withoutUndefined({
      requestId: reply.requestId,
      model: reply.model,
      usage: reply.usage,
      costUsd: reply.costUsd,
      ms,
      apiStopReason: reply.apiStopReason,
      decision: decision.name,
      reason: decision.discardReason,
      message: messages.length > index ? index : undefined,
      text: isKept && isAside ? textsOf(reply.content).join("") : undefined,
      discarded: isKept ? undefined : reply.content,
      finalCall: progress.finalCall && true,
      summary: isSummary || undefined,
    });
    turns.push(turn);
    if (isKept) progress.container = reply.container ?? progress.container;
    if (decision.discardReason === "max_tokens") progress.cutOffs++;
    progress.open = decision.open;
    this.#saved.open = undefined;
    if (decision.summary) [progress.summary, this.#saved.summary] = [decision.summary, undefined];
  }

  /** For a stop that the run will not end with after all. */
  dismissStop(): void {
    const { progress } = this.#edit();
    if (progress.open?.kind === "stop") progress.open = undefined;
  }

  /** Comes before each request, so that `model` is always the last one asked. */
  askModel(model: string): void {
    this.#edit().model = model;
  }

  /** Another model starts with fresh allowances. Steps, tokens and cost are the run's, and carry on. */
  changeModel(fallback: Progress["fallback"]): void {
    const { progress, turns } = this.#edit();
    Object.assign(progress, { fallback, rejections: 0, reminders: 0, cutOffs: 0, earlierTurns: turns.length });
    this.dismissStop();
  }

  /** Goes back to the last output cap that the model took. */
  undoDoubling(): void {
    this.#edit().progress.cutOffs--;
  }

  annotateTurn(notes: Partial<Turn>): void {
    const { turns } = this.#edit();
    const turn = turns.pop();
    this.#saved.turns = Math.min(this.#saved.turns, turns.length);
    if (turn) turns.push({ ...turn, ...notes });
  }

  noteRepairs(repairs: readonly Repair[]): void {
    const earlier = this.#edit().turns.at(-1)?.repairs ?? [];
    if (repairs.length > 0) this.annotateTurn({ repairs: [...earlier, ...repairs] });
  }

  get openCalls(): OpenCalls {
    const { open } = this.#data.progress;
    if (open?.kind !== "calls") throw new Error("No calls are open.");
    return open;
  }

  /** The calls of the open turn, finish calls included. */
  get openUses(): ToolUse[] {
    return toolUses(blocksOf(this.#data.messages.at(-1)));
  }

  #editCalls(change: Partial<OpenCalls>): void {
    this.#edit().progress.open = { ...this.openCalls, ...change };
  }

  markPending(ids: string[]): void {
    this.#editCalls({ asked: ids });
  }

  addDecisions({ approvals, results = [] }: Pick<OpenCalls, "approvals" | "results">): void {
    const open = this.openCalls;
    // A result replaces an earlier denial of its call, as a later approval does.
    const approved = results.map(({ id }) => ({ id, approval: true as const }));
    this.#editCalls({ approvals: [...open.approvals, ...approvals, ...approved] });
    if (results.length > 0) this.#editCalls({ results: [...(open.results ?? []), ...results] });
  }

  /** Comes before the checkpoint that precedes the calls: after a crash, none may be taken for not begun. */
  startCalls(ids: string[]): void {
    const { started } = this.openCalls;
    const fresh = ids.filter((id) => !started.includes(id));
    this.#editCalls({ started: [...started, ...fresh] });
    for (const id of fresh) this.#notInvoked.add(id);
  }

  markInvoked(id: string): void {
    this.throwIfEnded();
    this.#notInvoked.delete(id);
  }

  answerCall(answer: Answer): void {
    this.#editCalls({ answers: [...this.openCalls.answers, answer] });
  }

  /** Gives each open call its result. One that began and has no answer has an unknown outcome; `otherwise` does the rest. */
  closeCalls(otherwise: (use: ToolUse) => Call): void {
    const { calls, progress } = this.#edit();
    const { answers, started, approvals, results = [] } = this.openCalls;
    const byId = new Map(answers.map((answer) => [answer.id, answer]));
    const hasBegun = (id: string): boolean =>
      (started.includes(id) && !this.#notInvoked.has(id)) || results.some((result) => result.id === id);
    const all = this.openUses.map((use): Answer => {
      const answer = byId.get(use.id) ?? (hasBegun(use.id) ? failedCall(use, calling.outcomeUnknown) : otherwise(use));
      const input = approvals.findLast(({ id }) => id === use.id)?.input;
      return input !== undefined && hasBegun(use.id) ? { ...answer, input, edited: true } : answer;
    });
    this.#append({ role: "user", content: all.map(toToolResult) });
    for (const answer of all) if (answer.name !== this.#finishName) calls.push(withoutShown(answer));
    progress.open = undefined;
  }

  /** Closes a turn that the loop will not finish. `why` answers the calls that never began. */
  abandonCalls(why: string): void {
    this.closeCalls((use) => failedCall(use, use.name === this.#finishName ? finishing.unchecked : why));
  }

  /** @param feedback What the model is told, unless a tool result has told it. */
  rejectPayload(rejected: Turn["rejected"], feedback: Message[] = []): void {
    const { progress } = this.#edit();
    const { finalCall } = progress;
    if (finalCall) progress.finalCall = { ...finalCall, attempts: [...finalCall.attempts, ...sendable(feedback)] };
    else for (const message of feedback) this.#append(message);
    progress.open = undefined;
    progress.rejections++;
    this.annotateTurn({ decision: "reject", rejected });
  }

  acceptPayload(ending: Ending): void {
    this.annotateTurn({ decision: "finish" });
    this.#edit().progress.open = undefined;
    this.end(ending);
  }

  remind(finishName: string): void {
    const { progress } = this.#edit();
    progress.open = undefined;
    progress.reminders++;
    this.#append({ role: "user", content: finishing.reminder(finishName) });
  }

  /** @param after The ending that the call follows, unless the call is the agent's declared exit. */
  startFinalCall(after?: Ending): void {
    const { progress } = this.#edit();
    progress.open = undefined;
    progress.finalCall = withoutUndefined({ after, attempts: [] });
  }

  toCheckpoint(kept: Kept = NOTHING_KEPT): Checkpoint {
    const { turns, progress } = this.#data;
    const [steps, apiStopReason] = [turns.length, turns.at(-1)?.apiStopReason ?? null];
    return withoutUndefined(
      withoutKept({ ...this.#data, steps, apiStopReason, progress: withoutUndefined(progress) }, kept),
    );
  }

  /** What has changed since the last call. */
  takeDelta(): Delta {
    const kept = this.#saved;
    this.#saved = lengthsOf(this.#data);
    return { kept, checkpoint: this.toCheckpoint(kept) };
  }

  /** The frozen result of a run that has ended, with a history that can be sent again. */
  toResult(): Run {
    const ending = this.#ending;
    if (!ending) throw new Error("The run has not ended.");
    // On a copy, since this state takes no more changes.
    const closing = new RunState(this.#data, this.#finishName);
    const { progress } = closing.#data;
    for (const id of this.#notInvoked) closing.#notInvoked.add(id);
    if (progress.open?.kind === "calls" && ending.stop !== "needs_approval") {
      closing.abandonCalls(calling.notStarted);
      closing.annotateTurn({ decision: "stop", reason: ending.stop });
    }
    const { after, attempts = [] } = progress.finalCall ?? {};
    // A text reply that a halt left unhandled stays open, so that `resume` need not pay for it again.
    if (after || progress.open?.kind === "stop" || ending.output !== undefined) progress.open = undefined;
    // `resume` continues the loop and not a final call that followed a stop, so that call's rejections must not count.
    if (after)
      progress.rejections = Math.max(0, progress.rejections - attempts.filter(({ role }) => role === "user").length);
    if (after || ending.stop === "finish") progress.finalCall = undefined;
    const outcome = after ? afterFinalCall(after, ending) : ending;
    // Each stop is built with the fields that its member of `Run` requires; the stored format's tests hold it to that.
    return deepFreeze(Object.assign(closing.toCheckpoint(), withoutUndefined(outcome))) as Run;
  }
}
