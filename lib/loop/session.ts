// A run while it is alive: its JSON state, and the things around that state which are never stored.

import { deepFreeze, extend, withoutUndefined } from "../base/json.js";
import type { Assembly } from "../model/assembly.js";
import type { Client } from "../model/client.js";
import type { Call, Checkpoint, Ending, Message, Open, Progress, Turn, Usage } from "../record/run.js";
import { addUsage } from "../record/usage.js";
import type { RunEvent } from "./events.js";
import type { Limits, Plan } from "./plan.js";
import type { Prefix } from "./prefix.js";
import { emptyOutbox, type Outbox } from "./request.js";

/** The lists only grow, and a frozen entry is replaced rather than changed, so a snapshot can share the entries. */
export interface State extends Omit<Checkpoint, "steps" | "apiStopReason" | "costUsd"> {
  messages: Message[];
  turns: Turn[];
  calls: Call[];
  usage: Usage;
  costUsd?: number | undefined;
  progress: Progress;
}

type Halt = "deadline" | "interrupted";

export interface Setup {
  readonly plan: Plan;
  readonly state: State;
  readonly client: Client;
  readonly prefix: Prefix;
  readonly limits: Limits & { steps: number; rejections: number; repeats: number };
  /** The input as `verify` gets it. */
  readonly input: unknown;
  readonly context: unknown;
  readonly streaming: boolean;
  readonly signals: readonly AbortSignal[];
  readonly parent: Session | undefined;
  readonly onEvent: ((event: RunEvent) => unknown) | undefined;
  readonly onCheckpoint: ((checkpoint: Checkpoint) => unknown) | undefined;
}

export interface Session extends Setup {
  readonly outbox: Outbox;
  /** On `performance.now()`'s clock. */
  readonly deadline: number;
  /** For each call underway, the way to give it up. */
  readonly running: Set<() => void>;
  /** Whether the run's span is being recorded. If not, its tools' spans would not be either. */
  readonly isTraced: boolean;
  /** Aborts requests. Absent, like `halt`, if nothing could halt this run, which spares each request a listener. */
  signal?: AbortSignal;
  halt?: (why: Halt) => void;
  halted?: Halt;
  /** A payload that has passed. A halt that comes an instant later must not lose it. */
  accepted?: Ending;
  arriving?: { assembly: Assembly; askedAt: number } | undefined;
  saving?: Promise<unknown>;
}

export function openSession(setup: Setup, isTraced: boolean): Session {
  const deadline = performance.now() + (setup.limits.timeMs ?? Infinity);
  return { isTraced, ...setup, outbox: emptyOutbox(setup), deadline, running: new Set() };
}

/** Carries the error of a user's callback out of the loop. */
export class CallbackFailure extends Error {}

export async function callBack<T>(name: string, callback: () => T): Promise<Awaited<T>> {
  try {
    return await callback();
  } catch (cause) {
    throw new CallbackFailure(name, { cause });
  }
}

/**
 * Unwinds what is left of a halted run. Its result has gone out, or is about to, so nothing more may start or be
 * recorded. It reads the clock too, because a timer cannot fire while tools block.
 */
export function stayAlive(session: Session): void {
  if (session.deadline < Infinity && performance.now() >= session.deadline) session.halt?.("deadline");
  if (session.halted) throw new Error(session.halted);
}

export function emit(session: Session, event: RunEvent): void {
  if (!session.onEvent || (session.halted && event.type !== "stop")) return;
  try {
    const returned = session.onEvent(deepFreeze(event));
    if (returned instanceof Promise) returned.catch(() => {});
  } catch {
    // A listener never harms a run.
  }
}

export function snapshot(state: State, progress: Progress = state.progress): Checkpoint {
  const { messages, turns, calls } = state;
  return withoutUndefined(
    extend(state, {
      messages: [...messages],
      steps: turns.length,
      apiStopReason: turns.at(-1)?.apiStopReason ?? null,
      turns: [...turns],
      calls: [...calls],
      progress: withoutUndefined(progress),
    }),
  );
}

/** Checkpoints are written one at a time and in order. Once one has failed, all later ones fail too. */
export function checkpoint(session: Session, open?: Open): Promise<void> | undefined {
  const { onCheckpoint, state } = session;
  if (!onCheckpoint) return undefined;
  const frozen = deepFreeze(snapshot(state, open && extend(state.progress, { open })));
  const save = (): unknown => !session.halted && callBack("onCheckpoint", () => onCheckpoint(frozen));
  session.saving = Promise.resolve(session.saving).then(save);
  return session.saving.then(() => stayAlive(session));
}

/** Counts a reply against this run and every run above it. A cost that is unknown once stays unknown. */
export function spend(session: Session, usage: Usage, costUsd: number | undefined): void {
  const { state, parent } = session;
  state.usage = addUsage(state.usage, usage);
  state.costUsd = state.costUsd === undefined || costUsd === undefined ? undefined : state.costUsd + costUsd;
  if (parent) spend(parent, usage, costUsd);
}

/** Writes what the loop decided into the last turn. */
export function decide({ state: { turns } }: Session, notes: Partial<Turn>): void {
  const turn = turns.pop();
  // Frozen means that a checkpoint shares it.
  if (turn) turns.push(Object.isFrozen(turn) ? extend(turn, notes) : Object.assign(turn, notes));
}
