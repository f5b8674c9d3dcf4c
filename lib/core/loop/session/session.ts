// A run while it is alive: its state, and its ties to the caller, which are never stored.

import type { System } from "../../model/provider.js";
import type { Message, OwnOptions, Run } from "../../record/run.js";
import type { CheckpointTargets } from "./checkpointer.js";
import { Checkpointer } from "./checkpointer.js";
import type { Listening } from "./events.js";
import { type AnyEvent, emitter } from "./events.js";
import { Halting } from "./halting.js";
import type { Limits, Model, Plan } from "./plan.js";
import { Reservations } from "./reservations.js";
import type { RunState } from "./state.js";

/** The caller's options, checked and merged with the agent's. */
export interface Settings extends Listening, CheckpointTargets {
  /** The run's own model, then its fallbacks. */
  readonly models: readonly [Model, ...Model[]];
  readonly system: System | undefined;
  readonly limits: Limits & { steps: number; rejections: number; repeats: number };
  readonly own: OwnOptions;
  /** The input as the `input` schema gives it. */
  input(): Promise<unknown>;
  /** Makes the first message of a run that has none yet. */
  renderPrompt(signal: AbortSignal | undefined): Promise<Message>;
  readonly context: unknown;
  readonly streaming?: boolean | undefined;
  readonly signals: readonly AbortSignal[];
  /** Set for a child agent. */
  readonly parent: Parent | undefined;
  /** For a run of `conversations`, and for its child agents. */
  readonly conversationId?: string | undefined;
  /** Set if the messages are a customer's mail, of which more may come while the run is at work. */
  readonly inbox?: Inbox | undefined;
}

/** The messages that are to join a run before its next request. */
export interface Inbox {
  /** Finds out whether more have come. It never rejects. */
  refresh(): Promise<void>;
  /** Gives each message once. */
  take(): readonly Message[];
}

/** The call of a tool or of `verify` that has started a child agent, as that child sees it. */
export interface Parent {
  readonly session: Session;
  readonly callId: string;
  /** Whether the child's checkpoints are part of the parent's. */
  readonly storesChild: boolean;
  onChildEnded(run: Run): void;
  onChildSuspended(): void;
}

/** All that the loop needs to start a run, or to go on with one. */
export interface Launch {
  readonly plan: Plan;
  readonly settings: Settings;
  readonly state: RunState;
}

export interface Session extends Launch {
  readonly halting: Halting;
  readonly checkpointer: Checkpointer;
  /** Set if the run has a budget for tokens or cost. */
  readonly reservations: Reservations | undefined;
  emit(event: AnyEvent): void;
}

export function openSession({ plan, settings, state }: Launch): Session {
  const halting = new Halting(state, settings);
  const checkpointer = new Checkpointer(state, settings, () => halting.suspend());
  const { tokens, costUsd } = settings.limits;
  const reservations = Number.isFinite(tokens) || Number.isFinite(costUsd) ? new Reservations() : undefined;
  return { plan, settings, state, halting, checkpointer, reservations, emit: emitter(settings, halting.signal) };
}
