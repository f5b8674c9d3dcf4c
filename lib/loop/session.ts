// A run while it is alive: its state, and its ties to the caller, which are never stored.

import { deepFreeze } from "../base/json.js";
import { shareClass } from "../base/shared.js";
import { onAbort, setTimer } from "../base/waiting.js";
import type { Reply, System } from "../model/provider.js";
import type { Checkpoint, Ending } from "../record/run.js";
import type { Driver } from "./driver.js";
import { type AnyEvent, type EventSet, EXTRA_EVENTS } from "./events.js";
import type { Limits, Model, Plan } from "./plan.js";
import type { RunState } from "./state.js";

/** The caller's options, checked and merged with the agent's. */
export interface Settings {
  /** The run's own model, then its fallbacks. */
  readonly models: readonly [Model, ...Model[]];
  readonly system: System | undefined;
  readonly limits: Limits & { steps: number; rejections: number; repeats: number };
  /** The input as `verify` gets it. */
  readonly input?: unknown;
  readonly context: unknown;
  readonly streaming?: boolean | undefined;
  readonly signals: readonly AbortSignal[];
  /** For a child agent: the run whose tool started it, and that tool's call. */
  readonly parent: Session | undefined;
  readonly parentCallId: string | undefined;
  readonly driver?: Driver | undefined;
  readonly events: EventSet;
  readonly onEvent: ((event: AnyEvent) => unknown) | undefined;
  readonly onCheckpoint: ((checkpoint: Checkpoint) => unknown) | undefined;
}

export type Halt = "deadline" | "interrupted";

/** Carries the error of a user's callback out of the loop. */
export class CallbackError extends Error {
  static {
    shareClass("CallbackError", CallbackError);
  }
}

export async function invokeCallback<T>(name: string, callback: () => T): Promise<Awaited<T>> {
  try {
    return await callback();
  } catch (cause) {
    throw new CallbackError(name, { cause });
  }
}

/** A listener is not awaited, and its errors are ignored. */
export function emitTo(onEvent: Settings["onEvent"], event: AnyEvent): void {
  if (onEvent) invokeCallback("onEvent", () => onEvent(deepFreeze(event))).catch(() => {});
}

export class Session {
  /** Calls whose child agent the driver has suspended. */
  readonly suspendedCalls = new Set<string | undefined>();
  #isSuspended = false;
  readonly #controller = new AbortController();
  readonly #startedAt = performance.now();
  #saving: Promise<unknown> = Promise.resolve();
  #canSave = true;

  constructor(
    readonly plan: Plan,
    readonly settings: Settings,
    readonly state: RunState,
  ) {}

  /**
   * Aborts when the run is halted, with the `Halt` as its reason. A run that nothing can halt has none, since Node and
   * the SDK spend time on every signal.
   */
  get signal(): AbortSignal | undefined {
    const { signals, limits } = this.settings;
    return signals.length > 0 || limits.timeMs !== undefined ? this.#controller.signal : undefined;
  }

  /** The model in use. */
  get model(): Model {
    const { models } = this.settings;
    return models[this.state.current.progress.fallback?.index ?? 0] ?? models[0];
  }

  /** The index of the next model that would take over from this ending, if there is one. */
  fallbackFor({ stop, error }: Ending): number | undefined {
    const { fallback, finalCall } = this.state.current.progress;
    const takesOver = ({ on }: Model): boolean => (on ? on.includes(stop) : stop === "api_error" && !!error?.retryable);
    const index = this.settings.models.findIndex((model, at) => at > (fallback?.index ?? 0) && takesOver(model));
    // A final call that follows another stop comes last.
    return index < 0 || finalCall?.after ? undefined : index;
  }

  /** Settles with `work`, or at once when the run is halted, whatever `work` is waiting for. */
  async untilHalted(work: () => Promise<void>): Promise<void> {
    const { signals, limits, parent } = this.settings;
    const cancels = signals.map((signal) => onAbort(signal, () => this.#halt(parent?.signal?.reason ?? "interrupted")));
    cancels.push(setTimer(limits.timeMs, () => this.#halt("deadline")));
    try {
      await new Promise<void>((resolve, reject) => {
        onAbort(this.signal, resolve);
        work().then(resolve, reject);
      });
    } finally {
      for (const cancel of cancels) cancel();
    }
  }

  #halt(stop: Halt): void {
    // First, so that a step can still record the reply that is arriving.
    this.#controller.abort(stop);
    this.state.end({ stop });
  }

  get isSuspended(): boolean {
    return this.#isSuspended;
  }

  /** Hands the run back to its driver, and with it every run above. */
  suspend(): void {
    const { parent, parentCallId } = this.settings;
    this.#isSuspended = true;
    parent?.suspendedCalls.add(parentCallId);
    parent?.suspend();
  }

  /** For the moment before something starts. It reads the clock too, because no timer fires while a tool blocks. */
  throwIfHalted(): void {
    if (performance.now() - this.#startedAt >= (this.settings.limits.timeMs ?? Infinity)) this.#halt("deadline");
    this.state.throwIfEnded();
  }

  emit(event: AnyEvent): void {
    const { onEvent, events } = this.settings;
    const isWanted = onEvent && (events === "all" || !EXTRA_EVENTS.includes(event.type));
    if (isWanted && (!this.signal?.aborted || event.type === "stop")) emitTo(onEvent, event);
  }

  /** Counts a reply against this run and every run above it. */
  spend(reply: Reply): void {
    this.state.addSpend(reply.usage, reply.costUsd);
    this.settings.parent?.spend(reply);
  }

  /** A reply is part of the spend of every run above too, and a crash must not lose it there. */
  async checkpointSpend(): Promise<void> {
    for (let run: Session | undefined = this; run; run = run.settings.parent) await run.checkpoint();
  }

  /** Checkpoints are written one at a time and in order. Once one has failed, no later one is tried. */
  async checkpoint(): Promise<void> {
    const { onCheckpoint, driver } = this.settings;
    if (!onCheckpoint && !driver) return;
    const whole = onCheckpoint && deepFreeze(this.state.toCheckpoint());
    const delta = driver && this.state.takeDelta();
    this.#saving = this.#saving.then(async () => {
      if (this.state.ending) return;
      if (whole) await invokeCallback("onCheckpoint", () => onCheckpoint(whole));
      if (delta) this.#canSave &&= await driver.save(delta);
      if (!this.#canSave) this.suspend();
    });
    await this.#saving;
  }
}
