import { Counter } from "../../core/evaluation/counter.js";
import type { Run, Stop } from "../../core/record/run.js";
import type { Verdict } from "./scorer.js";
import { type Interval, Mean } from "./statistics.js";

/** How some of a file's runs went: those of one agent, or one side of a comparison. */
export interface Group {
  readonly runs: number;
  readonly stops: Partial<Record<Stop, number>>;
  /** Absent if the cost of any run is unknown. */
  readonly costUsd?: number;
  /** Absent if no run was scored. With gold labels, `mean` is the accuracy. */
  readonly score?: {
    readonly rows: number;
    readonly right: number;
    readonly mean: number;
    readonly interval: Interval;
  };
}

export class GroupTally {
  readonly #stops = new Counter<Stop>();
  readonly #scores = new Mean();
  #right = 0;
  #costUsd = 0;

  add(run: Run, verdict: Verdict | undefined): void {
    this.#stops.add(run.stop);
    this.#costUsd += run.costUsd ?? Number.NaN;
    if (verdict) this.#scores.add(verdict.score, verdict.match?.weight);
    if (verdict?.isRight) this.#right += verdict.match?.weight ?? 1;
  }

  result(): Group {
    const { count: rows, value: mean } = this.#scores;
    return {
      runs: this.#stops.total,
      stops: this.#stops.toObject(),
      ...(!Number.isNaN(this.#costUsd) && { costUsd: this.#costUsd }),
      ...(rows > 0 && {
        score: { rows, right: Math.round(this.#right), mean, interval: this.#scores.scoreInterval() },
      }),
    };
  }
}
