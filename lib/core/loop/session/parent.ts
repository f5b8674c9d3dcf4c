// How a child agent is tied to the run that started it.

import { Misuse } from "../../base/misuse.js";
import { shareClass } from "../../base/shared.js";
import { isAccountError } from "../../model/failure.js";
import type { Reply } from "../../model/provider.js";
import { nestedId } from "../../record/call-state.js";
import { type Ending, hasAnswer, type Run, type RunError } from "../../record/run.js";
import type { Driver } from "./driver.js";
import { childDriver } from "./driver.js";
import type { Parent, Session } from "./session.js";
import type { RunState } from "./state.js";

const LINK = Symbol.for("finial.parentLink");

/** Carries an ending out of a tool's call. The calls beside that one finish first, and the turn stays open. */
export class ChildStopped extends Error {
  constructor(readonly ending: Ending) {
    super(ending.stop);
  }
}

/** A child agent has no client that it may use. That is the program's mistake, so no model hears of it. */
export class NoClient extends Misuse {
  static {
    shareClass("NoClient", NoClient);
  }
}

/** One call of a tool or of `verify`, as the child agents that it starts know it. */
export class ParentLink implements Parent {
  hasChild = false;
  /** Whether the driver has suspended a child. That child has not failed, so the call has no outcome yet. */
  hasSuspendedChild = false;
  /** The error of the latest child that has ended with one. */
  childError: RunError | undefined;
  /** Set if a child has failed for a reason outside its task: an outage, a bad key, or a throw in the program. */
  failure: Ending | undefined;
  /** Whether the child's checkpoints are part of the parent's. */
  storesChild = false;
  readonly #controller = new AbortController();
  #signal: AbortSignal | undefined;

  /**
   * @param ownId The call's id in its own run.
   * @param canWait Whether a child could wait a day for a batch, and would find that batch again after a restart.
   */
  constructor(
    readonly session: Session,
    readonly ownId: string,
    readonly canWait: boolean,
  ) {}

  get callId(): string {
    return callIdOf(this.session, this.ownId);
  }

  adopt(child: RunState): void {
    this.session.state.adoptChild(this.ownId, child);
    this.storesChild = true;
  }

  /** Gives the argument of the user's function its `signal`, and lets it be passed on as `parent`. */
  attachTo<Fields extends object>(fields: Fields): Fields & { readonly signal: AbortSignal } {
    // Node makes a signal when it is first read, which costs more than the rest of a call. Most are never read.
    const getSignal = (): AbortSignal => (this.#signal ??= guarded(this.#controller.signal, this.session));
    const linked = Object.assign(fields, { [LINK]: this });
    return Object.defineProperty(linked, "signal", { get: getSignal, enumerable: true }) as typeof linked & {
      signal: AbortSignal;
    };
  }

  /** Aborts the argument's signal, and so every child. */
  abort(): void {
    this.#controller.abort();
  }

  onChildEnded(run: Run): void {
    this.hasChild = true;
    const { error } = run;
    if (!error || hasAnswer(run)) return;
    this.childError = error;
    if (run.stop === "callback_error") this.failure = { stop: run.stop, error };
    else if (error.retryable || isAccountError(error)) this.failure = { stop: "api_error", error };
  }

  onChildSuspended(): void {
    this.hasSuspendedChild = true;
    this.session.halting.suspend();
  }
}

/** Makes a signal look at the clock whenever a tool asks whether it has aborted, if the run has a lease to lose. */
function guarded(signal: AbortSignal, { settings: { driver } }: Session): AbortSignal {
  const guard = driver?.guard;
  if (!guard) return signal;
  const checking = (name: "aborted" | "throwIfAborted"): PropertyDescriptor => ({
    get(): unknown {
      guard.checkClock();
      return Reflect.get(AbortSignal.prototype, name, signal);
    },
  });
  return Object.defineProperties(signal, { aborted: checking("aborted"), throwIfAborted: checking("throwIfAborted") });
}

/** The id by which the caller knows a call: the one in `pending`, and the one that its tool gets. */
export function callIdOf({ settings: { parent } }: Session, ownId: string): string {
  return parent?.storesChild ? nestedId(parent.callId, ownId) : ownId;
}

/** The link behind a `parent` option. */
export function linkOf(parent: object | undefined): ParentLink | undefined {
  return parent && Reflect.get(parent, LINK);
}

/** The run and every run above it, nearest first. */
export function withAncestors(session: Session): Session[] {
  const { parent } = session.settings;
  return parent ? [session, ...withAncestors(parent.session)] : [session];
}

export function countSpend(session: Session, { usage, costUsd }: Reply): void {
  for (const { state } of withAncestors(session)) state.addSpend(usage, costUsd);
}

/** Checkpoints this run and every run above it, since a reply counts in their cost too and must survive a crash. */
export async function saveSpend(session: Session): Promise<void> {
  let isSavedByChild = false;
  for (const { checkpointer, settings } of withAncestors(session)) {
    if (!isSavedByChild) await checkpointer.save();
    isSavedByChild = settings.parent?.storesChild ?? false;
  }
}

/** The driver of a child from `asTool`. It stores each of the child's checkpoints inside its parent's. */
export function storingDriver({ session: { state, settings, checkpointer }, ownId }: ParentLink): Driver {
  return {
    ...childDriver(settings.driver),
    save(child) {
      state.updateCall(ownId, { child });
      return checkpointer.save();
    },
  };
}
