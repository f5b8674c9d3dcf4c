// Pairs the runs of two results files by id.

import { deepEqual } from "../../core/base/json.js";
import { hasPayload } from "../../core/record/run.js";
import type { ResultLine, Results } from "../../runners/journal/results.js";
import { type Agreement, AgreementTally } from "./agreement.js";
import { type Group, GroupTally } from "./group.js";
import { lineOf } from "./read.js";
import type { Scorer, Verdict } from "./scorer.js";
import { type Interval, Mean } from "./statistics.js";

export interface OtherResults {
  readonly file: string;
  readonly results: Results;
  /** The field whose agreement between the two files is measured, if any. */
  readonly by?: string | undefined;
}

/** How the two runs of one row differ. */
export interface Pair {
  readonly otherScore: number | undefined;
  readonly change: Change | undefined;
  readonly hasSamePayload: boolean;
  readonly hasSameInput: boolean;
  /** Whether the two agree on the field `by`. Undefined if that is not measured, or either has no payload. */
  readonly agrees: boolean | undefined;
}

/** `fixed` is right here and wrong in the other file. `changed` is any other pair whose payloads differ. */
export type Change = "fixed" | "broken" | "changed";

export interface Comparison extends Partial<ScoreComparison> {
  readonly against: string;
  /** How many pairs were compared: the ids that are in both files and, under `--gold`, have a label. */
  readonly rows: number;
  readonly onlyHere: number;
  readonly onlyOther: number;
  /** Pairs whose input rows differ. That can mean that an id refers to a different row in each file. */
  readonly differentInputs: number;
  readonly differentPayloads: number;
  /** The paired runs of each file. */
  readonly here: Group;
  readonly other: Group;
  readonly ids: Record<Change, string[]>;
  /** Only with `--by` and without gold labels. */
  readonly agreement?: Agreement | undefined;
}

/** These figures need a scorer. */
interface ScoreComparison {
  readonly fixed: number;
  readonly broken: number;
  /** The mean score here minus that of the other file. */
  readonly difference: number;
  readonly interval: Interval;
  /** Whether the interval includes zero. */
  readonly couldBeChance: boolean;
}

export class ComparisonTally {
  readonly #here = new GroupTally();
  readonly #other = new GroupTally();
  readonly #differences = new Mean();
  readonly #ids: Comparison["ids"] = { fixed: [], broken: [], changed: [] };
  readonly #counts = { rows: 0, onlyHere: 0, differentInputs: 0, differentPayloads: 0 };
  readonly #agreement: AgreementTally | undefined;
  #shared = 0;

  constructor(
    private readonly against: OtherResults,
    private readonly scorer: Scorer | undefined,
  ) {
    this.#agreement = against.by === undefined ? undefined : new AgreementTally(against.by);
  }

  /** Resolves to undefined if the row is not compared: the other file lacks it, or it has no gold label. */
  async add(line: ResultLine, verdict: Verdict | undefined): Promise<Pair | undefined> {
    const other = lineOf(this.against.results, line.id);
    if (other) this.#shared++;
    else this.#counts.onlyHere++;
    if (!other || (this.scorer?.gold && !verdict)) return undefined;

    const otherVerdict = await this.scorer?.score(other, line);
    const hasSamePayload =
      hasPayload(line.run) === hasPayload(other.run) && deepEqual(line.run.payload, other.run.payload);
    const hasSameInput = deepEqual(line.row, other.row);
    const agrees = this.#agreement?.add(line.id, line.run, other.run);
    this.#counts.rows++;
    if (!hasSamePayload) this.#counts.differentPayloads++;
    if (!hasSameInput) this.#counts.differentInputs++;
    this.#here.add(line.run, verdict);
    this.#other.add(other.run, otherVerdict);
    if (verdict && otherVerdict) this.#differences.add(verdict.score - otherVerdict.score, verdict.match?.weight);

    let change: Change | undefined = hasSamePayload ? undefined : "changed";
    if (verdict?.isRight !== otherVerdict?.isRight) change = verdict?.isRight ? "fixed" : "broken";
    if (change) this.#ids[change].push(line.id);
    return { otherScore: otherVerdict?.score, change, hasSamePayload, hasSameInput, agrees };
  }

  result(): Comparison {
    const interval = this.#differences.differenceInterval();
    return {
      against: this.against.file,
      ...this.#counts,
      onlyOther: this.against.results.entries.size - this.#shared,
      ...(this.#differences.count > 0 && {
        fixed: this.#ids.fixed.length,
        broken: this.#ids.broken.length,
        difference: this.#differences.value,
        interval,
        couldBeChance: interval[0] <= 0 && interval[1] >= 0,
      }),
      here: this.#here.result(),
      other: this.#other.result(),
      ids: this.#ids,
      agreement: this.#agreement?.result(),
    };
  }
}
