// How the decided rows stand for the whole file. The doubtful ones are the agent's worst, so they cannot all count alike.

import { Mean } from "../scoring/statistics.js";
import type { Course, Ledger } from "./ledger.js";

export interface Weights {
  readonly course: Course;
  /** The decided rows that the frozen order left out. Each stands for itself. */
  readonly certain: string[];
  /** The decided rows of the sample. Each stands for `weight` rows of the order. */
  readonly sampled: string[];
  readonly weight: number;
  /** How many rows of the file they stand for together. */
  readonly covered: number;
  /** The share of those on which the model was right. */
  readonly accuracy: Mean;
}

/** Undefined until people have been through a sample. If the results have changed since, it covers the rows that it knew. */
export function weigh(ledger: Ledger): Weights | undefined {
  const isHere = (id: string): boolean => ledger.results.entries.has(id);
  const isDecided = (id: string): boolean => ledger.outcomeOf(id).answer !== undefined;
  const isComplete = ({ draw, cut, plan }: Course): boolean => {
    const kinds = [...(draw?.sample ?? [])].filter(isHere).map((id) => ledger.outcomeOf(id).kind);
    return draw !== undefined && !kinds.includes("none") && (!!cut || !!plan.isLegacy || !kinds.includes("disputed"));
  };
  const course = ledger.courses.toSorted((a, b) => b.until - a.until).find(isComplete);
  if (!course?.draw) return undefined;
  const { order, sample, places } = course.draw;
  const drawn = [...sample].filter(isHere);
  const sampled = drawn.filter(isDecided);
  const weight = order.filter(isHere).length / (drawn.length || 1);
  // Rows that were first decided under a later plan were chosen for being doubtful, and stand for nothing.
  const isEarlier = (id: string): boolean => (ledger.questionOf(id)?.history[0]?.index ?? Infinity) < course.until;
  const certain = [...ledger.results.entries.keys()].filter((id) => !places.has(id) && isDecided(id) && isEarlier(id));

  const accuracy = new Mean();
  for (const id of certain) accuracy.add(Number(ledger.isRight(id)), 1);
  for (const id of sampled) accuracy.add(Number(ledger.isRight(id)), weight);
  const covered = certain.length + weight * sampled.length;
  return covered > 0 ? { course, certain, sampled, weight, covered, accuracy } : undefined;
}
