// A job under review, and the one home of its rules. The page, the sheets and `openReview` all go through this.

import { hasPayload, type Run } from "../../core/record/run.js";
import type { ResultLine, Results } from "../../runners/journal/results.js";
import { agreeOn, digestOf, type Field, WHOLE_PAYLOAD } from "../scoring/fields.js";
import { lineOf } from "../scoring/read.js";
import { type Course, LAPSES, Ledger, refuseId } from "./ledger.js";
import { type Answer, type Decision, isMeasure, Log, type LogEntry, type Plan } from "./log.js";
import { type OnProgress, Order } from "./order.js";
import { type Outcome, reviewerOf, type Vote } from "./outcome.js";
import { type Progress, poolOf, progressOf } from "./progress.js";
import { mixIn, type Repeats, repeatsOf } from "./repeats.js";
import { findSuspect } from "./reviewers.js";
import { isPlanFor, type Rows, surveyRows } from "./rows.js";
import { drawSample, errorsAllowed } from "./sampling.js";
import { weigh } from "./weights.js";

const DECISIONS_AT_ONCE = 10_000;

/** Where a review stands. */
export interface Status {
  /** A review goes from `doubtful` through `sample` and `doubtful` again to `done`. It may skip a stage. */
  readonly state: "sample" | "doubtful" | "done";
  readonly rows: number;
  /** The rows that have a person's answer. */
  readonly decided: number;
  /** The rows to decide in this round. More rounds may follow. */
  readonly waiting: number;
  /** The share of the rows that are right, with 95% confidence, if every open row is wrong. It is 0 if nothing is promised. */
  readonly accuracy: number;
  /** Under `measure`, once the sample is decided, `accuracy` is the agent's own, and this is its 95% interval. */
  readonly interval?: readonly [low: number, high: number] | undefined;
}

/** Whose answer a row has. An open row needs a person, and has none yet. */
export type Source = "person" | "model" | "open";

export type NewDecision = Omit<Decision, "cells" | "files" | "confirms">;

/** A decision on a row as it stands now. Without an answer, the reviewer is unsure. */
export interface LiveDecision extends Pick<Decision, "id" | "reviewer" | "answer" | "isRepeat"> {
  /** By default it is the row's next round, in which an answer settles a dispute. */
  readonly round?: number | undefined;
  /** Whether the reviewer saw the standing answer, so that theirs takes its place. If not, it is a second answer. */
  readonly overrules?: boolean | undefined;
  /** What `versionOf` gave when the row was shown. */
  readonly version?: string | undefined;
}

export class StaleDecision extends Error {}

/** While the order learns, each reviewer is offered at least this many rows, so that no open tab goes without one. */
const LOOKAHEAD = 50;

export class Review {
  readonly log: Log;
  ledger: Ledger;
  /** The last plan entry's agent file. It can change while the plan stands. */
  agentFile: string | undefined;
  /** How many entries the log had when the agent's schema was last held against the plan. */
  plannedAt = 0;
  onProgress: OnProgress | undefined;
  /** It is made at first use, since that takes long. */
  order: Order | undefined;
  #rows: Rows | undefined;
  #progress: Progress | undefined;
  #status: Status | undefined;

  constructor(readonly results: Results) {
    this.log = new Log(results.path);
    this.ledger = new Ledger(results, WHOLE_PAYLOAD, new Map());
    this.refresh();
  }

  /** Takes in what this or another process has appended to the log. */
  refresh(): void {
    const entries = this.log.readNew();
    if (entries.length === 0) return;
    this.#progress = undefined;
    this.#status = undefined;
    if (!entries.some(({ type }) => type === "plan") && this.ledger.size > 0) {
      for (const entry of entries) this.ledger.apply(entry);
      return;
    }
    // A plan says which fields count and whether twins share a decision, so a new one judges the whole log anew.
    const all =
      entries.length === this.log.size ? entries : new Log(this.results.path).readNew().slice(0, this.log.size);
    const plan = all.findLast((entry) => entry.type === "plan");
    this.agentFile = plan?.agent;
    this.order = undefined;
    const twins = plan?.isLegacy ? new Map() : this.rows.twins;
    this.ledger = new Ledger(this.results, plan?.by ?? WHOLE_PAYLOAD, twins, plan?.tuples);
    for (const entry of all) this.ledger.apply(entry);
  }

  get rows(): Rows {
    this.#rows ??= surveyRows(this.results);
    return this.#rows;
  }

  get hasBegun(): boolean {
    return this.ledger.size > 0;
  }

  /** The plan that was made last. It may be for other results. */
  get lastPlan(): Plan | undefined {
    return this.ledger.current?.plan;
  }

  get hasPlan(): boolean {
    return this.lastPlan !== undefined && isPlanFor(this.lastPlan, this.rows);
  }

  /** @throws If there is no plan for these results. */
  get course(): Course {
    if (this.ledger.current && this.hasPlan) return this.ledger.current;
    throw new Error(`${this.results.path} has changed since its review was planned. Run \`finial review\` again.`);
  }

  get plan(): Plan {
    return this.course.plan;
  }

  /** The fields that must be right. */
  get by(): readonly Field[] {
    return this.ledger.by;
  }

  get progress(): Progress {
    this.#progress ??= progressOf(this.ledger, this.course);
    return this.#progress;
  }

  get stage(): Progress["stage"] {
    return this.progress.stage;
  }

  /** About how many answers are still needed at the least. */
  get left(): number {
    return this.status().waiting + this.progress.toDraw;
  }

  status(): Status {
    this.#status ??= this.#toStatus();
    return { ...this.#status };
  }

  #toStatus(): Status {
    const { stage, open, unsure, picks, decided, standing } = this.progress;
    const rows = this.results.entries.size;
    const waiting = open.length + picks + unsure.length + this.#repeats().now.length;
    const state = waiting === 0 && stage !== "learning" ? "done" : stage === "sample" ? "sample" : "doubtful";
    const right = decided + Math.max(standing - errorsAllowed(rows, this.plan.accuracy), 0);
    const counts = { state, rows, decided, waiting } as const;
    if (findSuspect(this.ledger)) return { ...counts, accuracy: 0 };
    if (!isMeasure(this.plan)) return { ...counts, accuracy: right / rows };
    const measured = this.course.cut && weigh(this.ledger)?.accuracy;
    return { ...counts, accuracy: measured?.value ?? 0, interval: measured?.scoreInterval() };
  }

  /** The rows of this round, in the order in which to ask for them. Nothing tells a repeat from the others. */
  waiting(reviewer?: string): readonly string[] {
    const { open, unsure, picks } = this.progress;
    const count = reviewer !== undefined && this.stage === "learning" ? Math.max(picks, LOOKAHEAD) : picks;
    const chosen = count > 0 ? this.#leastSafe(count, [...open, ...this.ledger.twins.keys()]) : [];
    const { now, last } = this.#repeats(reviewer);
    const author = reviewer && reviewerOf({ reviewer });
    const isOffered = (id: string): boolean => !this.outcomeOf(id).decisions.some((vote) => vote.author === author);
    return [...mixIn([...open, ...chosen], now, this.ledger.votes.length), ...unsure.filter(isOffered), ...last];
  }

  /** Whether the row is decided, and waits to be asked for a second time. */
  isRepeat(id: string, reviewer?: string): boolean {
    if (!this.outcomeOf(id).answer) return false;
    const { now, last } = this.#repeats(reviewer);
    return [...now, ...last].includes(this.ledger.questionIdOf(id));
  }

  #repeats(reviewer?: string): Repeats {
    return repeatsOf(this.ledger, this.course, this.progress.open.length + this.progress.picks, reviewer);
  }

  #leastSafe(count: number, except: readonly string[]): string[] {
    this.order ??= new Order(this.ledger, this.plan.confidence, this.onProgress);
    return this.order.leastSafe(this.ledger, count, except);
  }

  lineOf(id: string): ResultLine {
    return lineOf(this.results, id) ?? refuseId(id);
  }

  outcomeOf(id: string): Outcome {
    return this.ledger.outcomeOf(id);
  }

  historyOf(id: string): readonly Vote[] {
    return this.ledger.questionOf(id)?.history ?? [];
  }

  /** It changes with each decision on the row, and when a new plan asks another question of it. */
  versionOf(id: string): string {
    return digestOf([id, this.ledger.questionOf(id)?.version ?? 0, this.by, this.isBlind(id)]);
  }

  reasonToAskAgain(id: string): string | undefined {
    const lapse = this.ledger.lapseOf(id);
    // On a blind row, this reason would give away something of the model's answer.
    if (!lapse || (lapse === "labels" && this.isBlind(id))) return undefined;
    return `An earlier decision no longer counts, because ${LAPSES[lapse]}.`;
  }

  /** Whether nothing may show the row's reviewer what the model said. In 0.1.0 that held for the sample alone. */
  isBlind(id: string): boolean {
    if (!this.hasPlan || !this.plan.isBlind) return false;
    return !this.plan.isLegacy || this.course.draw?.sample.has(id) === true;
  }

  /** If the results have changed since the plan, it is unknown which of the model's answers can stand. */
  sourceOf(id: string): Source {
    if (this.outcomeOf(id).answer) return "person";
    return this.ledger.mayStand(id) && (!this.lastPlan || this.#isAboveCut(id)) ? "model" : "open";
  }

  #isAboveCut(id: string): boolean {
    const draw = this.hasPlan ? this.course.draw : undefined;
    return !!draw && (draw.places.get(id) ?? Infinity) < this.progress.cut && !draw.sample.has(id);
  }

  /** The line with the answer that it has unless a person decides it. */
  proposedLine(line: ResultLine): ResultLine {
    return withAnswer(line, this.ledger.questionOf(line.id)?.carried?.answer);
  }

  /** The line with the answer that people gave. Its `stop` and `confidence` still say what the model did. */
  finalLine(line: ResultLine): ResultLine {
    const { answer } = this.outcomeOf(line.id);
    return answer ? withAnswer(line, answer) : this.proposedLine(line);
  }

  decidedBy(reviewer: string): string[] {
    const author = reviewerOf({ reviewer });
    const own = this.ledger.votes.filter((vote) => vote.author === author);
    return [...new Set(own.map(({ id }) => id).reverse())].filter((id) => this.results.entries.has(id)).reverse();
  }

  /**
   * @returns For each decision, what was stored. That is nothing if it would have changed nothing.
   * @throws {StaleDecision} If one would change a row that has changed since its `version`. None is stored then.
   */
  decide(decisions: readonly LiveDecision[]): (Vote | undefined)[] {
    this.refresh();
    if (this.ledger.outdatedAt >= this.plannedAt)
      throw new Error(
        "Nothing was saved, because an enum has gained a value since. Start the review again, to offer it.",
      );
    const stored = decisions.map((decision) => this.#toStored(decision));
    this.record(stored.filter((decision) => decision !== undefined));
    this.advance();
    return stored.map((decision) => decision && this.#lastVote(decision));
  }

  #toStored({ version, overrules, ...decision }: LiveDecision): NewDecision | undefined {
    const { id, answer } = decision;
    const { answer: standing, round, decisions } = this.outcomeOf(id);
    const isStale = version !== undefined && version !== this.versionOf(id);
    const isOwn = (vote: Vote): boolean => vote.author === reviewerOf(decision);
    if (standing && (isStale || overrules)) {
      const isSame = answer && agreeOn([...answer.fields, ...standing.fields], answer.payload, standing.payload);
      // One reviewer's doubt does not take away another's answer.
      if (isSame || (!answer && (isStale || !decisions.every(isOwn)))) return undefined;
    }
    if (isStale) throw new StaleDecision(`Someone has decided the row ${JSON.stringify(id)} since it was shown.`);
    if (!standing) return { ...decision, round: decision.round ?? round };
    if (!overrules) return { ...decision, round, isRepeat: true };
    // A reviewer's only answer is simply replaced. Any other needs a higher round to overrule it.
    const isOnly = decisions.every((vote) => isOwn(vote) && vote.id === id && !vote.isRepeat);
    return { ...decision, round: isOnly ? round : round + 1 };
  }

  #lastVote(decision: NewDecision): Vote | undefined {
    return this.historyOf(decision.id).findLast((vote) => vote.author === reviewerOf(decision));
  }

  /** Stores decisions, which are on the disk when this returns. Call `advance` after the last of them. */
  record(decisions: readonly NewDecision[]): void {
    const toEntry = (decision: NewDecision): LogEntry => {
      const { id, answer } = decision;
      const { cells, files, key } = this.ledger.shownOf(id);
      const confirms = answer && this.ledger.keyOf(answer.payload) === key;
      return { type: "decision", ...decision, cells, files, confirms };
    };
    // A large sheet goes in parts, or all its decisions would be in memory several times over.
    let from = 0;
    do {
      this.append(decisions.slice(from, from + DECISIONS_AT_ONCE).map(toEntry));
      from += DECISIONS_AT_ONCE;
    } while (from < decisions.length);
  }

  /** Takes back a decision, and says whether it did. It does not once its reviewer has made another on that row. */
  undo(vote: Vote): boolean {
    this.refresh();
    const isLast = this.#lastVote(vote)?.index === vote.index;
    if (isLast) this.append([{ type: "undo", id: vote.id, reviewer: vote.author }]);
    return isLast;
  }

  /** Logs the end of a stage: the frozen order with its sample, and then the sample's wrong rows. */
  advance(): void {
    const plan = this.ledger.courses.indexOf(this.course);
    if (this.stage === "learning" && this.progress.isStageOver) {
      const pool = poolOf(this.ledger, this.course);
      const { toDraw } = this.progress;
      const needsOrder = pool.length - toDraw > errorsAllowed(this.results.entries.size, this.plan.accuracy);
      const order = needsOrder
        ? this.#leastSafe(pool.length, [...this.ledger.decided, ...(this.plan.doubtful ?? [])]).reverse()
        : pool;
      // The seed includes the results and the number of reviewed rows. An earlier sample is no longer a random one once
      // the agent has been tuned to it, or people have decided only its easy rows.
      const sample = drawSample(pool, toDraw, [this.plan.seed, this.plan.results, this.ledger.questions.size]);
      this.append([{ type: "draw", plan, order, sample }]);
    }
    const { draw, cut } = this.course;
    if (!draw || !this.progress.isStageOver) return;
    const wrong = [...draw.sample].filter(
      (id) => this.outcomeOf(id).answer && !this.ledger.isRight(id) && !cut?.wrong.has(id),
    );
    if (!cut || wrong.length > 0) this.append([{ type: "cut", plan, wrong }]);
  }

  append(entries: readonly LogEntry[]): void {
    this.log.append(entries);
    this.refresh();
  }
}

function withAnswer(line: ResultLine, answer: Answer | undefined): ResultLine {
  if (!answer || (hasPayload(line.run) && agreeOn(answer.fields, answer.payload, line.run.payload))) return line;
  // A run that has no payload gets one here, which the type of a stored run does not allow for.
  const run = { ...line.run, payload: answer.payload, payloadInput: answer.input ?? answer.payload } as Run;
  return { ...line, run };
}
