// The one writer of a run's state. Everything else reads it, and asks for a change by name.

import { withoutUndefined } from "../../base/json.js";
import { calling, colleagues, finishing } from "../../base/wording.js";
import type { Reply } from "../../model/provider.js";
import {
  abandonedCall,
  acceptedFinish,
  answerWithoutRunning,
  closingAnswer,
  refusedCall,
} from "../../record/answers.js";
import {
  type CallState,
  callStates,
  hasUnknownOutcome,
  isApproved,
  openCallsOf,
  outcomeQuestion,
  toCallState,
  waitsForOutcome,
} from "../../record/call-state.js";
import { blocksOf, toolResults, toolUses } from "../../record/content.js";
import type {
  Call,
  CallDecision,
  Checkpoint,
  Ending,
  Handover,
  HistorySummary,
  Message,
  ModelCounters,
  Open,
  OpenCall,
  OpenCalls,
  OpenVote,
  Progress,
  Question,
  Turn,
  Usage,
  Withdrawn,
} from "../../record/run.js";
import { sendable, sendableNext } from "../../record/sendable.js";
import { estimateTokens } from "../../record/size.js";
import { toToolResult, withEditNote, withoutShown } from "../../record/tool-result.js";
import { addUsage, knownCostOf } from "../../record/usage.js";
import {
  type History,
  OUTVOTED,
  type Place,
  SUPERSEDED,
  withAnswerRestored,
  withoutAnswer,
} from "../../record/withdrawal.js";
import type { Repair } from "../../schema/standard.js";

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
  /** The child agents that are at work, by the ids of their calls. */
  readonly #children = new Map<string, RunState>();
  #callIds = new Set<string>();
  /** The list that `progress.open` holds while calls are open, and each call's index in it. */
  #open = { calls: [] as OpenCall[], indexes: new Map<string, number>() };
  /** The messages as they were before a replacement that has not led to a reply yet. */
  #beforeReplacing: Message[] | undefined;
  #isCostKnown: boolean;
  #ending: Ending | undefined;

  constructor(from: Checkpoint, finishName: string | undefined) {
    this.#data = { ...from, messages: [], turns: [], calls: [], progress: { ...from.progress } };
    this.#setHistory(from);
    this.#finishName = finishName;
    const open = openCallsOf(from);
    if (open) this.#openCalls(open);
    // A run that was never answered has cost nothing, even if its first model has no price.
    this.#isCostKnown = from.costUsd !== undefined || from.turns.length === 0;
  }

  get current(): Omit<Checkpoint, "steps" | "apiStopReason"> {
    return this.#data;
  }

  get ending(): Ending | undefined {
    return this.#ending;
  }

  /** Only the first ending counts, so an abort cannot replace an accepted payload, and nothing can replace an abort. */
  end(ending: Ending): void {
    this.#ending ??= ending;
  }

  /**
   * Throws once the run has ended, so that pending work cannot change the state. A halted run's result goes out at
   * once, while its loop may still be awaiting something. Every change but `addSpend` passes through here.
   */
  throwIfEnded(): void {
    if (this.#ending) throw new Error(`The run has ended with ${this.#ending.stop}.`);
  }

  #edit(): Data {
    this.throwIfEnded();
    return this.#data;
  }

  /** This is allowed after a halt too, because a child agent must still count the reply that was cut short. */
  addSpend(usage: Usage, costUsd: number | undefined): void {
    const data = this.#data;
    data.usage = addUsage(data.usage, usage);
    const known = knownCostOf(data) + (costUsd ?? 0);
    // A cost that is unknown once stays unknown, but budgets still need the part that is known.
    this.#isCostKnown &&= costUsd !== undefined;
    if (this.#isCostKnown) data.costUsd = known;
    else [data.costUsd, data.progress.knownCostUsd] = [undefined, known || undefined];
  }

  /** Adds the rendered prompt. After that only `verify` reads the typed input, so it is dropped unless that needs it. */
  begin(prompt: Message, keepsTypedInput: boolean): void {
    this.#append(prompt);
    if (!keepsTypedInput) this.#edit().progress.typedInput = undefined;
  }

  #append(message: Message): void {
    const { messages } = this.#edit();
    const next = sendableNext(message, messages.length, this.#callIds);
    if (next) messages.push(next);
    this.#beforeReplacing = undefined;
  }

  /** Replaces messages that the API rejected. If this model refuses the new ones too, the old ones are put back. */
  replaceMessages(messages: readonly Message[]): void {
    this.#beforeReplacing ??= this.#data.messages;
    this.#edit().messages = [...messages];
    this.#forgetWindow();
  }

  #undoReplacing(): void {
    if (this.#beforeReplacing) this.#edit().messages = this.#beforeReplacing;
    this.#beforeReplacing = undefined;
  }

  /** Resets the lowered cap and the failed summary, since both were learnt from a longer conversation. */
  #forgetWindow(): void {
    Object.assign(this.#edit().progress, { loweredCap: undefined, summaryFailedAt: undefined });
  }

  /** Records a reply that joins the conversation. If it has calls, they are open. */
  addReply(turn: Turn, { content, container }: Reply, open: Open | undefined): void {
    const { messages, progress } = this.#edit();
    const index = messages.length;
    this.#append({ role: "assistant", content });
    this.addTurn({ ...turn, message: messages.length > index ? index : undefined }, open);
    if (toolUses(content).length > 0) this.#openLatestCalls();
    progress.container = container ?? progress.container;
  }

  /** Records a reply that stays out of the conversation. */
  addTurn(turn: Turn, open: Open | undefined): void {
    const { turns, progress } = this.#edit();
    turns.push(withoutUndefined(turn));
    if (turn.reason === "max_tokens") progress.cutOffs++;
    progress.open = open;
    if (turn.reason !== "refusal") this.#beforeReplacing = undefined;
  }

  setSummary(summary: HistorySummary): void {
    this.#edit().progress.summary = summary;
    this.#forgetWindow();
  }

  skipSummary(): void {
    const { progress, messages } = this.#edit();
    progress.summaryFailedAt = messages.length;
    this.dismissStop();
  }

  lowerCap(tokens: number | undefined): void {
    this.#edit().progress.loweredCap = tokens;
  }

  /** Marks the last reply, which could not be used, as one that is asked for again. */
  retryTurn(): void {
    this.annotateTurn({ decision: "retry" });
    this.#edit().progress.open = undefined;
  }

  /** Why this model was asked again, each time since its last reply that was used. Turns from `end` on are left out. */
  retryReasons(end: number = this.#data.turns.length): (string | undefined)[] {
    const { turns, progress } = this.#data;
    const start = turns.findLastIndex(({ decision }, at) => at < end && decision !== "retry") + 1;
    return turns.slice(Math.max(start, progress.earlierTurns ?? 0), end).map(({ reason }) => reason);
  }

  /** Ends the run after a setback that has no remedy. */
  giveUp(ending: Ending): void {
    this.#undoReplacing();
    if (this.#data.progress.open?.kind === "stop") this.annotateTurn({ reason: ending.stop });
    this.end(ending);
  }

  /** Forgets the stop that the last reply called for, because a remedy lets the run go on. */
  dismissStop(): void {
    const { progress } = this.#edit();
    if (progress.open?.kind === "stop") progress.open = undefined;
  }

  /** Comes before each request, so that `model` is always the last one asked. */
  askModel(model: string): void {
    this.#edit().model = model;
  }

  /** Resets the counters that belong to a model. Steps, tokens and cost are the run's, and carry on. */
  changeModel(fallback: Progress["fallback"], handovers: readonly Handover[] = []): void {
    const { progress, turns } = this.#edit();
    const counters: { [Name in keyof Required<ModelCounters>]: ModelCounters[Name] } = {
      rejections: 0,
      reminders: 0,
      cutOffs: 0,
      loweredCap: undefined,
      summaryFailedAt: undefined,
      earlierTurns: turns.length,
    };
    Object.assign(progress, counters, { fallback, handovers: handovers.length > 0 ? handovers : undefined });
    this.dismissStop();
  }

  /** @param ending How the run would have ended without this fallback. */
  handOver(to: NonNullable<Progress["fallback"]>, ending: Ending, withdrawn?: Withdrawn): void {
    const { fallback, handovers = [] } = this.#data.progress;
    this.#undoReplacing();
    const tokens = estimateTokens(this.#data.messages);
    this.changeModel(to, [...handovers, withoutUndefined({ from: fallback?.index ?? 0, ending, tokens, withdrawn })]);
  }

  /** Gives up on the model in use, and on any final call that followed its stop. */
  markFallbackFailed(): void {
    const { progress } = this.#edit();
    progress.failedFallback = Math.max(progress.failedFallback ?? 0, progress.fallback?.index ?? 0);
    if (progress.finalCall?.after) progress.finalCall = undefined;
  }

  /** Undoes the handover at this index, and every later one. */
  takeBack(index: number): void {
    const { fallback, handovers = [] } = this.#data.progress;
    const from = handovers[index]?.from;
    this.changeModel(fallback && from ? { ...fallback, index: from } : undefined, handovers.slice(0, index));
  }

  /** Goes back to the last output cap that the model took. */
  undoDoubling(): void {
    this.#edit().progress.cutOffs--;
  }

  annotateTurn(notes: Partial<Turn>, index: number = this.#data.turns.length - 1): void {
    const { turns } = this.#edit();
    const turn = turns[index];
    if (turn) turns[index] = withoutUndefined({ ...turn, ...notes });
  }

  noteRepairs(repairs: readonly Repair[]): void {
    const earlier = this.#edit().turns.at(-1)?.repairs ?? [];
    if (repairs.length > 0) this.annotateTurn({ repairs: [...earlier, ...repairs] });
  }

  #openLatestCalls(): void {
    const uses = toolUses(blocksOf(this.#data.messages.at(-1)));
    this.#openCalls({ kind: "calls", calls: uses.map(({ id }) => ({ id, key: crypto.randomUUID() })) });
  }

  #openCalls(open: OpenCalls): void {
    this.#open = { calls: [...open.calls], indexes: new Map(open.calls.map(({ id }, at) => [id, at])) };
    this.#edit().progress.open = { ...open, calls: this.#open.calls };
  }

  #openCall(id: string): OpenCall | undefined {
    return this.#open.calls[this.#open.indexes.get(id) ?? -1];
  }

  updateCall(id: string, change: Omit<OpenCall, "id" | "key">): void {
    const [index, call] = [this.#open.indexes.get(id), this.#openCall(id)];
    if (!openCallsOf(this.#edit()) || index === undefined || !call) throw new Error(`The call ${id} is not open.`);
    this.#open.calls[index] = withoutUndefined({ ...call, ...change });
  }

  /** Puts a call to a person. Any earlier decision on it is void. */
  askPerson(id: string, question: Omit<Question, "times">): void {
    const times = (this.#openCall(id)?.question?.times ?? 0) + 1;
    this.updateCall(id, {
      question: withoutUndefined({ ...question, times }),
      decision: undefined,
      started: undefined,
    });
  }

  /** Puts to a person each approved call that has begun and has no outcome, in child agents too. */
  askAboutOutcomes(): void {
    for (const call of callStates(this.#data).filter(({ status }) => status === "started")) {
      if (!this.askAboutChild(call.id) && isApproved(call)) this.askPerson(call.id, outcomeQuestion(call));
    }
  }

  /** Runs `askAboutOutcomes` on one call's child agent. Returns whether that child now waits to hear an outcome. */
  askAboutChild(id: string): boolean {
    this.#updateChild(id, (child) => child.askAboutOutcomes());
    const child = this.#openCall(id)?.child;
    return child !== undefined && hasUnknownOutcome(child);
  }

  /** Answers the open calls as a follow-up does, apart from those whose outcome a person must settle. */
  cancelCalls(): void {
    for (const call of callStates(this.#data).filter((call) => !waitsForOutcome(call))) {
      if (call.status === "started" && call.child && hasUnknownOutcome(call.child))
        this.#updateChild(call.id, (child) => child.cancelCalls());
      else this.updateCall(call.id, { outcome: answerWithoutRunning(call, abandonedCall) });
    }
  }

  /** Each path is a call's id, after the ids of the calls that lead to its agent. */
  decideCalls(decisions: readonly { path: readonly string[]; decision: CallDecision }[]): void {
    const forChildren = new Map<string, (typeof decisions)[number][]>();
    for (const { path, decision } of decisions) {
      const [id = "", ...within] = path;
      if (within.length === 0) this.updateCall(id, { decision: withoutUndefined(decision) });
      else {
        const inner = forChildren.get(id) ?? [];
        inner.push({ path: within, decision });
        forChildren.set(id, inner);
      }
    }
    for (const [id, inner] of forChildren) this.#updateChild(id, (child) => child.decideCalls(inner));
  }

  #updateChild(id: string, change: (child: RunState) => void): void {
    const stored = this.#openCall(id)?.child;
    if (!stored) return;
    const child = new RunState(stored, undefined);
    change(child);
    this.updateCall(id, { child: child.toCheckpoint() });
  }

  /** Takes note of a child agent that is at work, so that a halt finds all that it has done. */
  adoptChild(callId: string, child: RunState): void {
    this.throwIfEnded();
    this.#children.set(callId, child);
  }

  /** @param isFinished A child that has not finished may have done more than its last checkpoint shows. */
  releaseChild(callId: string, isFinished: boolean): void {
    const child = this.#children.get(callId);
    if (child && !isFinished) this.updateCall(callId, { child: child.snapshot() });
    this.#children.delete(callId);
  }

  /** Reads the call again, with any changes that were made to it since. */
  refreshed(call: CallState): CallState {
    return toCallState(this.#openCall(call.id) ?? call, call.use);
  }

  /** Calls are marked as started before their checkpoint, so that a resume after a crash cannot repeat them. */
  startCalls(ids: readonly string[]): void {
    for (const id of ids) {
      if (!this.#openCall(id)?.started) this.#notInvoked.add(id);
      this.updateCall(id, { started: true, error: undefined });
    }
  }

  markInvoked(id: string): void {
    this.throwIfEnded();
    this.#notInvoked.delete(id);
  }

  /** Gives each open call its result in the conversation. `otherwise` answers those that never began. */
  closeCalls(otherwise: (call: CallState) => Call): void {
    const { messages, calls, progress } = this.#edit();
    const answers = callStates(this.#data).map((call) => closingAnswer(call, otherwise));
    const plain = sendableNext({ role: "user", content: answers.map(toToolResult) }, messages.length, this.#callIds);
    const results = toolResults(blocksOf(plain)).map((result, at) => withEditNote(result, answers[at]));
    messages.push({ role: "user", content: results });
    for (const answer of answers) if (answer.name !== this.#finishName) calls.push(withoutShown(answer));
    progress.open = undefined;
  }

  /** Closes a turn that the loop will not finish. `whyWaiting` answers the calls that wait for a person. */
  abandonCalls(whyWaiting: string = calling.notStarted): void {
    this.closeCalls((call) =>
      call.use.name === this.#finishName ? refusedCall(call.use, finishing.unchecked) : abandonedCall(call, whyWaiting),
    );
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

  acceptPayload(): void {
    this.annotateTurn({ decision: "finish" });
    this.#edit().progress.open = undefined;
  }

  /** @param first The ending of the payload that has just been accepted. */
  startVote(first: Ending): void {
    const { messages, turns, progress } = this.#edit();
    progress.vote = { messages: turns.at(-1)?.message ?? messages.length, turn: turns.length - 1, first, received: [] };
  }

  /**
   * Samples are appended as they arrive, so that a stored delta holds only the new one.
   *
   * @param number Absent for a sample that was billed and did not arrive whole. Its turn goes before the others'.
   */
  addSample(turn: Turn, number: number | undefined): void {
    const { turns, progress } = this.#edit();
    const { vote } = progress;
    if (!vote) throw new Error("No vote is open.");
    turns.splice(turns.length - (number ? 0 : vote.received.length), 0, withoutUndefined(turn));
    if (number) progress.vote = { ...vote, received: [...vote.received, number] };
  }

  /** Puts the samples in the order in which they were asked for, so that the network's timing cannot break a tie. */
  sortSamples(vote: OpenVote): void {
    const { turns, progress } = this.#edit();
    const arrived = turns.splice(turns.length - vote.received.length);
    const received = vote.received.toSorted((a, b) => a - b);
    turns.push(...received.flatMap((number) => arrived[vote.received.indexOf(number)] ?? []));
    progress.vote = { ...vote, received };
  }

  /**
   * Returns where the run's answer now stands.
   *
   * @param winner The turn of the sample that replaces the first reply, if one does.
   */
  closeVote(winner: number | undefined): Place {
    const { turns, progress } = this.#edit();
    const { messages: at = 0, turn: first = 0 } = progress.vote ?? {};
    progress.vote = undefined;
    if (winner === undefined) return { at, turn: first };

    this.#setHistory(withoutAnswer(this.#data, { at, turn: first }, OUTVOTED));
    const { discarded = [], finalCall } = turns[winner] ?? {};
    this.annotateTurn({ discarded: undefined, ...(!finalCall && { message: at, text: undefined }) }, winner);
    if (!finalCall) this.#append({ role: "assistant", content: [...discarded] });
    if (toolUses(discarded).length > 0) {
      this.#openLatestCalls();
      this.closeCalls(({ use }) => acceptedFinish(use));
    }
    return { at, turn: winner };
  }

  /** Takes the answer out of the conversation, so that the next request does not show it. */
  withdrawAnswer(place: Place, reason: string): Withdrawn {
    const { messages, calls, progress } = this.#edit();
    this.#setHistory(withoutAnswer(this.#data, place, reason));
    const earlierCalls = this.#data.calls.length;
    const removed = { messages: messages.slice(place.at), calls: calls.slice(earlierCalls), earlierCalls };
    return withoutUndefined({ ...place, ...removed, summary: progress.summary, finalCall: progress.finalCall });
  }

  restoreAnswer(withdrawn: Withdrawn): void {
    const { summary, finalCall } = withdrawn;
    this.#setHistory(withAnswerRestored(this.#data, withdrawn));
    Object.assign(this.#edit().progress, { summary, finalCall, open: undefined, vote: undefined });
  }

  #setHistory({ messages, turns, calls }: History): void {
    Object.assign(this.#edit(), { messages: [...messages], turns: [...turns], calls: [...calls] });
    this.#callIds = new Set(toolUses(messages.flatMap(blocksOf)).map(({ id }) => id));
  }

  /** Adds the messages that have come while the run was waiting. The user's last one is now the latest request. */
  addHeldMessages(more: readonly Message[] = []): void {
    const { messages, progress } = this.#edit();
    const added = [...(progress.held ?? []), ...more];
    for (const message of added) {
      if (message.role === "user") progress.followUp = messages.length;
      this.#append(message);
    }
    // A colleague's words stand in the assistant's turn, and the API answers only a user's.
    if (added.at(-1)?.role === "assistant") this.#append({ role: "user", content: colleagues.goOn });
    progress.held = undefined;
  }

  /**
   * Takes back an answer that is on its way and that nobody has seen, and says whether there was one. It leaves the
   * conversation, or the model would take it for one that the user has got.
   */
  dropUnseenAnswer(): boolean {
    const { progress, turns } = this.#edit();
    const calls = callStates(this.#data);
    const isUntouched = calls.every(({ status, decision }) => status === "ready" && !decision);
    const isFinish = isUntouched && calls.some(({ use }) => use.name === this.#finishName);
    if (!isFinish && progress.open?.kind !== "text" && !progress.vote && !progress.finalCall) return false;

    const turn = turns.findLastIndex(({ message }) => message !== undefined);
    const { message: at, decision = "" } = turns[turn] ?? {};
    if (progress.open) this.annotateTurn({ decision: "defer" });
    if (at !== undefined && ["open", "finish", "final_call"].includes(decision))
      this.#setHistory(withoutAnswer(this.#data, { at, turn }, SUPERSEDED));
    Object.assign(progress, { open: undefined, vote: undefined, finalCall: undefined });
    return true;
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

  toCheckpoint(): Checkpoint {
    const { messages, turns, calls, progress } = this.#data;
    const open = openCallsOf(this.#data);
    return withoutUndefined({
      ...this.#data,
      messages: [...messages],
      turns: [...turns],
      calls: [...calls],
      progress: withoutUndefined(open ? { ...progress, open: { ...open, calls: [...open.calls] } } : progress),
      steps: turns.length,
      apiStopReason: turns.at(-1)?.apiStopReason ?? null,
    });
  }

  /** The checkpoint of a run that has stopped for certain. A call whose tool was never invoked is not `started` in it. */
  snapshot(): Checkpoint {
    const checkpoint = this.toCheckpoint();
    const open = openCallsOf(checkpoint);
    if (!open) return checkpoint;
    const calls = open.calls.map((call) =>
      withoutUndefined({
        ...call,
        started: this.#notInvoked.has(call.id) ? undefined : call.started,
        child: this.#children.get(call.id)?.snapshot() ?? call.child,
      }),
    );
    return { ...checkpoint, progress: { ...checkpoint.progress, open: { ...open, calls } } };
  }
}
