// A job under review: its plan, what people have decided, which rows wait, and what can be promised.

import { deepEqual } from "../../core/base/json.js";
import { hasPayload, type Run } from "../../core/record/run.js";
import type { ResultLine, Results } from "../../runners/journal/results.js";
import { agreeOn, digestOf, type Field, WHOLE_PAYLOAD } from "../scoring/fields.js";
import { lineOf, linesOf } from "../scoring/read.js";
import { type Decision, Log, type LogEntry, type Plan } from "./log.js";
import { NO_OUTCOME, type Outcome, outcomeOf, reviewerOf } from "./outcome.js";
import { errorsAllowed, wrongRowsToPass } from "./sampling.js";

export interface Status {
  readonly state: "sample" | "doubtful" | "done";
  readonly rows: number;
  readonly decided: number;
  readonly waiting: number;
  /** The share of the rows that are right, with 95% confidence, if every open row is wrong. */
  readonly accuracy: number;
}

/** Whose answer a row has. An open row needs a person, and has none yet. */
export type Source = "person" | "model" | "open";

interface Progress {
  readonly status: Status;
  readonly waiting: readonly string[];
  /** The model's answers stand above this place in the plan's order. */
  readonly cut: number;
}

export class Review {
  readonly log: Log;
  /** The plan that was made last. It may be for other results. */
  lastPlan: Plan | undefined;
  /** The first plan for each combination of results and target. */
  readonly plans: Plan[] = [];
  /** Each row's decisions, oldest first. Those that were made on other cells are left out. */
  readonly #histories = new Map<string, Decision[]>();
  readonly #outcomes = new Map<string, Outcome>();
  readonly #isRight = new WeakMap<Outcome, boolean>();
  readonly #cells = new Map<string, string>();
  /** The decisions that count or have counted, oldest first. */
  readonly #decisions = new Set<Decision>();
  #by: readonly Field[] = WHOLE_PAYLOAD;
  #places = new Map<string, number>();
  #sample = new Set<string>();
  /** The rows that the plan's order leaves out. Each has a person's answer, or needs one. */
  #unplanned: string[] = [];
  /** The rows with a decision that was made on other cells than they have now. */
  readonly #changed = new Set<string>();
  #digest: string | undefined;
  #progress: Progress | undefined;

  constructor(readonly results: Results) {
    this.log = new Log(results.path);
    this.refresh();
  }

  /** Takes in what this or another process has appended to the log. */
  refresh(): void {
    for (const entry of this.log.readNew()) this.#apply(entry);
  }

  /** A digest of the ids, cells and payloads, whatever their order in the file. */
  get digest(): string {
    this.#digest ??= digestOf(
      Array.from(linesOf(this.results), ({ id, row, run }) => digestOf([id, row, run.payload])).sort(),
    );
    return this.#digest;
  }

  /** Whether there is a plan, or anyone has decided a row. */
  get hasBegun(): boolean {
    return this.lastPlan !== undefined || this.#outcomes.size > 0;
  }

  get hasPlan(): boolean {
    return this.lastPlan !== undefined && this.lastPlan.results === this.digest;
  }

  /** @throws If there is no plan for these results. */
  get plan(): Plan {
    if (this.lastPlan && this.hasPlan) return this.lastPlan;
    throw new Error(`${this.results.path} has changed since its review was planned. Run \`finial review\` again.`);
  }

  /** The fields that must be right. Setting them judges every row's decisions anew. */
  get by(): readonly Field[] {
    return this.#by;
  }

  set by(fields: readonly Field[]) {
    if (deepEqual(fields, this.#by)) return;
    this.#by = fields;
    this.#progress = undefined;
    for (const [id, history] of this.#histories) this.#setHistory(id, history);
  }

  status(): Status {
    return this.#currentProgress().status;
  }

  /** The rows for people to decide now. The sample comes before all others, and then the least safe rows come first. */
  waiting(): readonly string[] {
    return this.#currentProgress().waiting;
  }

  lineOf(id: string): ResultLine {
    const line = lineOf(this.results, id);
    if (!line) throw new Error(`The results have no id ${JSON.stringify(id)}.`);
    return line;
  }

  cellsOf(id: string): string {
    const cells = this.#cells.get(id) ?? digestOf(this.lineOf(id).row);
    this.#cells.set(id, cells);
    return cells;
  }

  /** The outcome of each row that someone has looked at. */
  get outcomes(): ReadonlyMap<string, Outcome> {
    return this.#outcomes;
  }

  /** The rows whose decisions no longer count, because their cells have changed. */
  get changedRows(): string[] {
    return [...this.#changed].filter((id) => this.historyOf(id).length === 0);
  }

  outcomeOf(id: string): Outcome {
    return this.#outcomes.get(id) ?? NO_OUTCOME;
  }

  historyOf(id: string): readonly Decision[] {
    return this.#histories.get(id) ?? [];
  }

  /** Whether nothing may show the row's reviewer what the model said. */
  isBlind(id: string): boolean {
    return this.hasPlan && this.plan.isBlind && this.#sample.has(id);
  }

  /** Whether people have decided the row, and the model had the same answer. */
  isRight(id: string): boolean {
    const outcome = this.outcomeOf(id);
    if (!outcome.answer) return false;
    if (!this.#isRight.has(outcome)) {
      const { run } = this.lineOf(id);
      this.#isRight.set(outcome, hasPayload(run) && agreeOn(this.#by, outcome.answer.payload, run.payload));
    }
    return this.#isRight.get(outcome) === true;
  }

  /** If the results have changed since the plan, it is unknown which of the model's answers can stand. */
  sourceOf(id: string): Source {
    if (!this.lastPlan) return this.#sourceOf(id, true);
    const cut = this.hasPlan ? this.#currentProgress().cut : 0;
    return this.#sourceOf(id, (this.#places.get(id) ?? cut) < cut && !this.#sample.has(id));
  }

  #sourceOf(id: string, mayStand: boolean): Source {
    const { kind } = this.outcomeOf(id);
    if (kind === "decided") return "person";
    return mayStand && kind === "none" && this.results.entries.get(id)?.hasAnswer ? "model" : "open";
  }

  /** The line with the answer that people gave. Its `stop` and `confidence` still say what the model did. */
  finalLine(line: ResultLine): ResultLine {
    const { answer } = this.outcomeOf(line.id);
    if (!answer || (hasPayload(line.run) && agreeOn(answer.fields, answer.payload, line.run.payload))) return line;
    // A run that has no payload gets one here, which the type of a stored run does not allow for.
    const run = { ...line.run, payload: answer.payload, payloadInput: answer.input ?? answer.payload } as Run;
    return { ...line, run };
  }

  decidedBy(reviewer: string): string[] {
    const own = [...this.#decisions].filter((decision) => reviewerOf(decision) === reviewerOf({ reviewer }));
    return [...new Set(own.map(({ id }) => id))];
  }

  /** The decisions are on the disk when this returns. */
  record(decisions: readonly Omit<Decision, "cells">[]): void {
    this.append(decisions.map((decision) => this.#toEntry(decision)));
  }

  /** Lets the decisions count in this process alone, without storing them. */
  assume(decisions: readonly Omit<Decision, "cells">[]): void {
    for (const decision of decisions) this.#apply(this.#toEntry(decision));
  }

  /** Takes back the reviewer's last decision on the row. */
  undo(id: string, reviewer: string): void {
    this.append([{ type: "undo", id, reviewer }]);
  }

  append(entries: readonly LogEntry[]): void {
    this.log.append(entries);
    this.refresh();
  }

  #toEntry({ id, round, reviewer, sheet, answer }: Omit<Decision, "cells">): LogEntry {
    return { type: "decision", id, cells: this.cellsOf(id), round, reviewer, sheet, answer };
  }

  #apply(entry: LogEntry): void {
    this.#progress = undefined;
    if (entry.type === "plan") {
      this.#adopt(entry);
      return;
    }
    if (!this.results.entries.has(entry.id)) return;
    const history = this.historyOf(entry.id);
    if (entry.type !== "decision") {
      const own = entry.type === "undo" && history.filter((decision) => reviewerOf(decision) === reviewerOf(entry));
      for (const decision of own ? own.slice(-1) : history) this.#decisions.delete(decision);
      const kept = history.filter((decision) => this.#decisions.has(decision));
      this.#setHistory(entry.id, kept);
    } else if (entry.cells === this.cellsOf(entry.id)) {
      this.#decisions.add(entry);
      this.#setHistory(entry.id, [...history, entry]);
    } else this.#changed.add(entry.id);
  }

  #setHistory(id: string, history: Decision[]): void {
    this.#histories.set(id, history);
    this.#outcomes.set(id, outcomeOf(history, this.#by));
  }

  /** The first plan for the same results and target stands, so that nobody can draw again for a luckier sample. */
  #adopt(plan: Plan): void {
    const first = this.plans.find((earlier) => hasSameTarget(earlier, plan));
    if (!first) this.plans.push(plan);
    this.lastPlan = { ...(first ?? plan), agent: plan.agent };
    this.by = plan.by;
    this.#places = new Map(this.lastPlan.order.map((id, place) => [id, place]));
    this.#sample = new Set(this.lastPlan.sample);
    this.#unplanned = [...this.results.entries.keys()].filter((id) => !this.#places.has(id));
  }

  #currentProgress(): Progress {
    this.#progress ??= this.#measure(this.plan);
    return this.#progress;
  }

  #measure({ accuracy, order, sample }: Plan): Progress {
    const rows = this.results.entries.size;
    const errors = errorsAllowed(rows, accuracy);
    // A sampled row without an answer counts as wrong. An answer can then only move the cut down.
    const wrong = Int32Array.from(
      sample.filter((id) => !this.isRight(id)),
      (id) => this.#places.get(id) ?? 0,
    ).sort();
    const toPass = wrongRowsToPass(order.length, sample.length, errors);
    const cut = toPass < 0 ? 0 : (wrong[toPass] ?? order.length);

    const open = this.#unplanned.filter((id) => !this.outcomeOf(id).answer);
    let standing = 0;
    for (let place = order.length - 1; place >= 0; place--) {
      const id = order[place] ?? "";
      const source = this.#sourceOf(id, place < cut && !this.#sample.has(id));
      if (source === "open") open.push(id);
      if (source === "model") standing++;
    }
    const decided = rows - standing - open.length;

    const isUnsure = (id: string): boolean => this.outcomeOf(id).kind === "unsure";
    const inSample = sample.filter((id) => !this.outcomeOf(id).answer);
    const isSampling = !inSample.every(isUnsure);
    const ids = isSampling ? inSample : open;
    const state = isSampling ? "sample" : ids.length > 0 ? "doubtful" : "done";
    const right = decided + Math.max(standing - errors, 0);
    return {
      status: { state, rows, decided, waiting: ids.length, accuracy: right / rows },
      waiting: [...ids.filter((id) => !isUnsure(id)), ...ids.filter(isUnsure)],
      cut,
    };
  }
}

export function hasSameTarget(a: Plan, b: Pick<Plan, "results" | "accuracy" | "by">): boolean {
  return a.results === b.results && a.accuracy === b.accuracy && deepEqual(a.by, b.by);
}
