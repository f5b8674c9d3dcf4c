// Orders the undecided rows by how safe their answers are, and learns from each decision. docs/datasets.md has the method.

import { firstWhere } from "../../core/base/search.js";
import { similarityTo } from "../../core/evaluation/agreement.js";
import { confidenceOf } from "../../core/evaluation/field.js";
import { blocksOf, textsOf } from "../../core/record/content.js";
import { hasPayload, type Run } from "../../core/record/run.js";
import { lineOf, linesOf } from "../scoring/read.js";
import type { Ledger } from "./ledger.js";
import { inputOf } from "./rows.js";
import { scatter } from "./sampling.js";

/** In a larger file, each row is compared with this many others, so that the time grows no faster than the file. */
const MAX_COMPARED = 5000;
/** Each row keeps the nearest of them, so that a decision updates the order without comparing any text again. */
const MAX_NEIGHBOURS = 100;
/** A large file's rows keep fewer, down to a tenth of that, to bound the time of an update. */
const NEIGHBOURS_IN_ALL = 1_500_000;
/** A neighbour that a person has decided counts this many times. */
const DECIDED_WEIGHT = 4;
/** Agreement is pulled towards a half by this much weight, so that a row with only distant neighbours proves little. */
const AGREEMENT_PRIOR = 0.0001;
/** How often an answer was right is pulled towards the share of all answers by this many rows. */
const ANSWER_PRIOR = 4;
const EVIDENCE_WEIGHT = 0.6;
const CONFIDENCE_RANGE = 4;
const NONE = -1;

export type OnProgress = (done: number, rows: number) => void;

export class Order {
  readonly #ids: string[];
  readonly #places: Map<string, number>;
  /** Each different answer gets a number, since those are much quicker to compare. */
  readonly #numbers = new Map<string, number>();
  readonly #answers: Int32Array;
  readonly #confidences: Float64Array;
  /** For each row, the places of its nearest neighbours and how much each counts. */
  readonly #neighbours: Int32Array;
  readonly #weights: Float32Array;
  readonly #width: number;
  /** People's answers, as of this many entries of this ledger. */
  readonly #given: Int32Array;
  #known: { ledger: Ledger; size: number } | undefined;

  /** This reads and compares every row's text, which is most of the time that a review takes. */
  constructor(ledger: Ledger, confidence: string | undefined, onProgress?: OnProgress) {
    const { results } = ledger;
    const rows = results.entries.size;
    this.#ids = [...results.entries.keys()];
    this.#places = new Map(this.#ids.map((id, place) => [id, place]));
    this.#answers = new Int32Array(rows);
    this.#given = new Int32Array(rows);
    this.#width = Math.min(Math.max(Math.floor(NEIGHBOURS_IN_ALL / rows), MAX_NEIGHBOURS / 10), MAX_NEIGHBOURS);
    this.#neighbours = new Int32Array(rows * this.#width);
    this.#weights = new Float32Array(rows * this.#width);
    const compared = chooseCompared(ledger, this.#ids);
    const places = Int32Array.from(compared, (id) => this.#places.get(id) ?? 0);
    const similarity = similarityTo(compared.map((id) => textOf(lineOf(results, id)?.run)));
    const confidences: (number | undefined)[] = [];
    for (const { run } of linesOf(results)) {
      const place = confidences.push(confidenceOf(run, confidence)) - 1;
      onProgress?.(place, rows);
      this.#answers[place] = hasPayload(run) ? this.#numberOf(ledger.keyOf(run.payload)) : NONE;
      this.#keepNearest(place, similarity(textOf(run)), places);
    }
    this.#confidences = ranksOf(confidences);
  }

  /**
   * The `count` least safe of the rows whose answers may stand, the least safe first.
   *
   * @param except Rows to leave out. It must hold the later twins of decided rows.
   */
  leastSafe(ledger: Ledger, count: number, except: Iterable<string>): string[] {
    const scores = this.#score(ledger);
    for (const ids of [ledger.needed, except]) for (const id of ids) scores[this.#places.get(id) ?? NONE] = Infinity;
    // Sorting bare numbers is quick, and leaves only the chosen rows to be sorted with their ids.
    const limit = Math.min(scores.toSorted()[count - 1] ?? Infinity, Number.MAX_VALUE);
    const chosen: number[] = [];
    for (let place = 0; place < scores.length; place++) if ((scores[place] ?? 0) <= limit) chosen.push(place);
    chosen.sort((a, b) => (scores[a] ?? 0) - (scores[b] ?? 0));
    return chosen.slice(0, count).map((place) => this.#ids[place] ?? "");
  }

  #score(ledger: Ledger): Float64Array {
    const given = this.#given;
    const since = this.#known?.ledger === ledger ? this.#known.size : 0;
    if (since === 0) given.fill(NONE);
    this.#known = { ledger, size: ledger.size };
    for (const { id, outcome, version } of ledger.questions.values())
      if (version > since)
        given[this.#places.get(id) ?? NONE] = outcome.answer ? this.#numberOf(outcome.decisions[0]?.key) : NONE;
    const byAnswer = this.#scoreAnswers(given);
    return this.#confidences.map((confidence, place) => {
      if (given[place] !== NONE) return Infinity;
      const answer = this.#answers[place] ?? NONE;
      const evidence = this.#scoreNeighbours(place, given) + (byAnswer[answer] ?? 0);
      // The last term breaks ties without favouring the start of the file.
      return EVIDENCE_WEIGHT * evidence + confidence + scatter(place) / 1e9;
    });
  }

  #scoreNeighbours(place: number, given: Int32Array): number {
    let agreeing = AGREEMENT_PRIOR;
    let differing = AGREEMENT_PRIOR;
    for (let at = place * this.#width; at < (place + 1) * this.#width; at++) {
      const neighbour = this.#neighbours[at] ?? 0;
      const isDecided = given[neighbour] !== NONE;
      const weight = (this.#weights[at] ?? 0) * (isDecided ? DECIDED_WEIGHT : 1);
      if ((isDecided ? given : this.#answers)[neighbour] === this.#answers[place]) agreeing += weight;
      else differing += weight;
    }
    return Math.log(agreeing / differing);
  }

  /** For each of the model's answers: the log-odds that a decided row with it was right, less those of all decided rows. */
  #scoreAnswers(given: Int32Array): Float64Array {
    const decided = new Float64Array(this.#numbers.size);
    const right = new Float64Array(this.#numbers.size);
    for (let place = 0; place < given.length; place++) {
      const answer = this.#answers[place] ?? NONE;
      if (given[place] === NONE || answer === NONE) continue;
      decided[answer] = (decided[answer] ?? 0) + 1;
      if (given[place] === answer) right[answer] = (right[answer] ?? 0) + 1;
    }
    const sum = (counts: Float64Array): number => counts.reduce((total, count) => total + count, 0);
    const overall = (sum(right) + 1) / (sum(decided) + 2);
    return decided.map(
      (count, answer) =>
        logOdds(((right[answer] ?? 0) + ANSWER_PRIOR * overall) / (count + ANSWER_PRIOR)) - logOdds(overall),
    );
  }

  /** An insertion sort, which does little work because few rows are nearer than the last one that is kept. */
  #keepNearest(place: number, weights: Float64Array, places: Int32Array): void {
    const nearest = this.#neighbours.subarray(place * this.#width, (place + 1) * this.#width);
    const kept = this.#weights.subarray(place * this.#width, (place + 1) * this.#width);
    for (let other = 0; other < weights.length; other++) {
      const weight = weights[other] ?? 0;
      if (weight <= (kept[this.#width - 1] ?? 0)) continue;
      let at = this.#width - 1;
      for (; at > 0 && (kept[at - 1] ?? 0) < weight; at--) {
        kept[at] = kept[at - 1] ?? 0;
        nearest[at] = nearest[at - 1] ?? 0;
      }
      kept[at] = weight;
      nearest[at] = places[other] ?? 0;
    }
  }

  #numberOf(key: string = ""): number {
    if (!this.#numbers.has(key)) this.#numbers.set(key, this.#numbers.size);
    return this.#numbers.get(key) ?? NONE;
  }
}

/** Of a large file, the decided rows make up to half, since they teach the most. */
function chooseCompared(ledger: Ledger, ids: string[]): string[] {
  const scattered = [...ids.keys()]
    .sort((a, b) => scatter(a) - scatter(b))
    .map((place) => ids[place] ?? "")
    .filter((id) => !ledger.twins.has(id) && ledger.results.entries.get(id)?.hasAnswer);
  const decided = scattered.filter((id) => ledger.decided.has(id)).slice(0, MAX_COMPARED / 2);
  return [...new Set([...decided, ...scattered.slice(0, MAX_COMPARED)])].slice(0, MAX_COMPARED);
}

/** In a conversation the latest message comes first, because only the start of a long text is compared. */
function textOf(run: Run | undefined): string {
  const asked = run ? inputOf(run).filter(({ role }) => role === "user") : [];
  return asked
    .reverse()
    .flatMap((message) => textsOf(blocksOf(message)))
    .join("\n");
}

/** Each confidence's rank among all, centred on 0. Equal ones share their mean rank, and a missing one gets 0. */
function ranksOf(confidences: (number | undefined)[]): Float64Array {
  const sorted = Float64Array.from(confidences.filter((confidence) => confidence !== undefined)).sort();
  const countWhere = (test: (other: number) => boolean): number =>
    firstWhere(0, sorted.length, (at) => !test(sorted[at] ?? 0));
  return Float64Array.from(confidences, (confidence) => {
    if (confidence === undefined) return 0;
    const rank = (countWhere((other) => other < confidence) + countWhere((other) => other <= confidence)) / 2;
    return CONFIDENCE_RANGE * (rank / sorted.length - 0.5);
  });
}

function logOdds(share: number): number {
  return Math.log(share / (1 - share));
}
