import { invokeCallback } from "../../base/callback.js";
import { deepFreeze } from "../../base/json.js";
import { withTimeout } from "../../base/waiting.js";
import type { Checkpoint } from "../../record/run.js";
import type { Driver } from "./driver.js";
import type { RunState } from "./state.js";

export interface CheckpointTargets {
  readonly onCheckpoint: ((checkpoint: Checkpoint) => unknown) | undefined;
  readonly driver?: Driver | undefined;
}

/** How long the result of a halted run waits for a write that is underway. */
const GRACE_MS = 3000;

/** Writes a run's checkpoints one at a time and in order. Once one has failed, no later one is tried. */
export class Checkpointer {
  #writing: Promise<boolean> | undefined;
  /** Whether `#writing` has yet to take its checkpoint. All who ask for one until then share it. */
  #isQueued = false;
  #canSave = true;

  /** @param onUnsaved Called when the driver could not store a checkpoint. */
  constructor(
    private readonly state: RunState,
    private readonly settings: CheckpointTargets,
    private readonly onUnsaved: () => void,
  ) {}

  /** Stores the state, and resolves to whether the driver could. It rejects if `onCheckpoint` has thrown. */
  async save(): Promise<boolean> {
    if (!this.settings.onCheckpoint && !this.settings.driver) return true;
    if (this.#writing && this.#isQueued) return this.#writing;
    this.#isQueued = true;
    this.#writing = Promise.resolve(this.#writing).then(() => this.#write());
    return this.#writing;
  }

  async #write(): Promise<boolean> {
    const { onCheckpoint, driver } = this.settings;
    this.#isQueued = false;
    if (this.state.ending) return this.#canSave;
    const checkpoint = this.state.toCheckpoint();
    if (onCheckpoint) await invokeCallback("onCheckpoint", () => onCheckpoint(deepFreeze(checkpoint)));
    if (driver) this.#canSave &&= await driver.save(checkpoint);
    if (!this.#canSave) this.onUnsaved();
    return this.#canSave;
  }

  /** Waits for a write that is underway. Otherwise it could land after the caller has stored the result, and replace it. */
  async drain(): Promise<void> {
    if (this.#writing) await withTimeout(GRACE_MS, this.#writing).catch(() => {});
  }
}
