// What earlier starts of a job have made of a row.

import { BadInput, type Task } from "../agent/start.js";
import { deepEqual } from "../base/json.js";
import { fingerprintOf } from "../record/fingerprint.js";
import type { Checkpoint, Stop } from "../record/run.js";
import type { Checkpoints } from "../store/checkpoints.js";
import type { Redo } from "../store/redo.js";
import type { Results } from "../store/results.js";

export interface Stores {
  readonly results: Results;
  readonly checkpoints: Checkpoints;
  readonly redo: Redo;
}

export interface Row {
  readonly id: string;
  readonly digest: string;
  /** Whether the id is only the row's number. */
  readonly isNumbered: boolean;
  readonly where: string;
  toTask(): Promise<Task>;
}

/** The stop of a row that is done; or else its task, and what it goes on from, if anything. */
export async function statusOf(
  { results, checkpoints, redo }: Stores,
  { id, digest, isNumbered, where, toTask }: Row,
): Promise<Stop | { task: Task; from?: Checkpoint | undefined }> {
  const entry = results.entries.get(id);
  const unfinished = checkpoints.rows.get(id);
  const line = entry && !unfinished ? results.read(entry) : undefined;
  const record = unfinished?.checkpoint ?? line?.run;
  if (!record) return { task: await toTask() };

  const isRedone = line && entry && redo.includes(entry);
  const doneWith = line && !entry?.isTransient && !isRedone ? line.run.stop : undefined;
  const isSameRow = digest === (unfinished?.row ?? fingerprintOf(JSON.stringify(line?.row ?? null)));
  if (doneWith && isSameRow) return doneWith;

  const task = await toTask();
  // A change that the model would not see, such as a corrected label, leaves the run as good as it was.
  if (isSameRow || deepEqual(task.messages, record.messages.slice(0, record.progress.inputMessages ?? 1))) {
    return doneWith ?? { task, from: isRedone ? undefined : record };
  }
  if (isNumbered) {
    throw new Error(
      `The input has changed: ${where} is not the row that the results know as number ${id}. Put the rows back in their order, or choose another output file.`,
    );
  }
  if (doneWith)
    throw new BadInput(`The row has changed since it was run as ${JSON.stringify(id)}. To run it, give it a new id.`);
  return { task };
}
