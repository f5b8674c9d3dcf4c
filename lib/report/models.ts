// What each model cost, when a run can fall back from one to another.

import type { Run, Usage } from "../record/run.js";
import { knownCostOf, totalInput } from "../record/usage.js";

export interface ModelSummary {
  /** Runs in which it was the last model asked. */
  readonly runs: number;
  /** What its replies cost. Absent if the price of any is unknown. */
  readonly costUsd?: number;
  /** The part that is known, when `costUsd` is absent. */
  readonly knownCostUsd?: number;
}

/** Stands in for a model, with the cost that no turn explains: that of child agents, mostly. */
const OTHER_COST = "(other)";
const ROUNDING_USD = 1e-12;

export class ModelTally {
  readonly #models = new Map<string, { runs: number; costUsd: number; isPriced: boolean }>();

  add(run: Run): void {
    this.#of(run.model).runs++;
    const unpriced: [model: string, tokens: number][] = [];
    let [restUsd, restTokens] = [reportedCostOf(run), tokensIn(run.usage)];
    for (const { model = run.model, costUsd, usage } of run.turns) {
      if (costUsd !== undefined) this.#of(model).costUsd += costUsd;
      else if (run.costUsd === undefined) this.#of(model).isPriced = false;
      else unpriced.push([model, tokensIn(usage)]);
      restUsd -= costUsd ?? 0;
      restTokens -= tokensIn(usage);
    }
    // Older records price only the whole run. That is shared out by tokens, among the turns and the child agents.
    const tokens = unpriced.reduce((sum, [, own]) => sum + own, Math.max(restTokens, 0));
    const usdPerToken = tokens > 0 ? restUsd / tokens : 0;
    for (const [model, own] of unpriced) {
      this.#of(model).costUsd += own * usdPerToken;
      restUsd -= own * usdPerToken;
    }
    if (Math.abs(restUsd) > ROUNDING_USD) this.#of(OTHER_COST).costUsd += restUsd;
    if (run.costUsd === undefined && restTokens > 0) this.#of(OTHER_COST).isPriced = false;
  }

  result(): Record<string, ModelSummary> {
    const models = [...this.#models].sort(([a, m], [b, n]) => n.runs - m.runs || (a < b ? 1 : -1));
    return Object.fromEntries(
      models.map(([name, { runs, costUsd, isPriced }]) => [
        name,
        isPriced ? { runs, costUsd } : { runs, knownCostUsd: costUsd },
      ]),
    );
  }

  /** A model answers under its dated id, whatever it was asked by, so dates and providers' affixes are left off. */
  #of(model: string): { runs: number; costUsd: number; isPriced: boolean } {
    const name = model.replace(/^(\w+\.)?anthropic\.|([-@](\d{8}|\d{4}-\d\d-\d\d))?(-v\d+:\d+)?$/g, "");
    const tally = this.#models.get(name) ?? { runs: 0, costUsd: 0, isPriced: true };
    this.#models.set(name, tally);
    return tally;
  }
}

/** As much of a run's cost as is known. Older records have that in their turns alone. */
export function reportedCostOf(run: Run): number {
  return knownCostOf(run) || run.turns.reduce((sum, turn) => sum + (turn.costUsd ?? 0), 0);
}

function tokensIn(usage: Usage): number {
  return totalInput(usage) + usage.outputTokens;
}
