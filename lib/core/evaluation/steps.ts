import type { Run, Turn } from "../record/run.js";

/** The turns that did the work. A vote's samples are left out, since they only repeat the last request. */
export function workTurnsOf({ turns }: Pick<Run, "turns">): Turn[] {
  return turns.filter(({ sample }) => !sample);
}

/** The steps to compare with `limits.steps`, which counts neither a vote's samples nor summaries of the history. */
export function limitedStepsOf({ steps, turns }: Pick<Run, "steps" | "turns">): number {
  return steps - turns.filter(({ sample, summary }) => sample || summary).length;
}
