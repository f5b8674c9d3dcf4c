// Replays a review's log over the results. What it holds follows from those two alone.

import { deepEqual } from "../../core/base/json.js";
import { hasPayload } from "../../core/record/run.js";
import type { Results } from "../../runners/journal/results.js";
import { areWithin, digestOf, type Field, keyOf } from "../scoring/fields.js";
import type { Decision, Draw, LogEntry, Plan } from "./log.js";
import { NO_OUTCOME, type Outcome, outcomeOf, reviewerOf, type Vote } from "./outcome.js";
import { filesOf } from "./rows.js";
import { scatter } from "./sampling.js";

/** Why a decision no longer counts, so that its row waits again. */
export const LAPSES = {
  input: "the row's cells or attachments have changed",
  schema: "the schema no longer accepts the answer",
  fields: "more fields must be right than were asked for",
  dropped: "the reviewer was dropped",
  labels: "an enum has gained a value since, and the model's answer is another",
};

/** A row with its twins, and what people have said of them. */
export interface Question {
  /** The id of the first twin. */
  readonly id: string;
  /** The decisions that count, oldest first. */
  history: Vote[];
  /** The decisions that were set aside. Reading their file again does not bring them back. */
  retired: Vote[];
  outcome: Outcome;
  /** An answer from before an enum gained a value. It stands in the place of the model's. */
  carried?: Vote | undefined;
  lapse?: keyof typeof LAPSES;
  /** The index of the last entry that changed it. */
  version: number;
}

/** A plan, and how far it has come. Each `index` is a place among the log's entries. */
export interface Course {
  readonly plan: Plan;
  readonly index: number;
  /** Where another plan took its place. */
  until: number;
  draw?: {
    readonly index: number;
    readonly order: readonly string[];
    readonly places: Map<string, number>;
    readonly sample: Set<string>;
    /** The rows that the order leaves out. Each has a person's answer, or needs one. */
    readonly outside: readonly string[];
  };
  /** Set once the sample has been complete. `wrong` has each of its rows that was wrong then, or has been since. */
  cut?: { readonly index: number; readonly wrong: Set<string> } | undefined;
}

/** What a row was when it ran. */
interface Shown {
  readonly cells: string;
  readonly files: string | undefined;
  readonly startedAt: string;
  /** The key of the model's answer, if it gave one. */
  readonly key: string | undefined;
}

/** One first answer in this many is asked for again. */
const REPEAT_EVERY = 20;

export class Ledger {
  /** The first plan for each combination of results and target. */
  readonly courses: Course[] = [];
  current: Course | undefined;
  readonly questions = new Map<string, Question>();
  /** The rows that have a person's answer, and those that need one under any plan. The others' answers may stand. */
  readonly decided = new Set<string>();
  readonly needed = new Set<string>();
  /** The questions that have had two independent answers. */
  readonly paired = new Set<Question>();
  /** The questions that were picked to be asked twice, each with the number of first answers up to its own. */
  readonly picked = new Map<Question, number>();
  firstAnswers = 0;
  /** How many entries have been applied. */
  size = 0;
  /** The index of the last entry that says that an enum has gained a value. */
  outdatedAt = -1;
  #votes: Vote[] = [];
  readonly #withdrawn = new Set<Vote>();
  readonly #shown = new Map<string, Shown>();
  /** For each first twin, the later ones. */
  readonly #later = new Map<string, string[]>();

  constructor(
    readonly results: Results,
    /** The fields that must be right. */
    readonly by: readonly Field[],
    readonly twins: ReadonlyMap<string, string>,
    readonly tuples: readonly Field[] = [],
  ) {
    for (const [id, { hasAnswer }] of results.entries) if (!hasAnswer) this.needed.add(id);
    for (const [id, first] of twins) if (!this.#later.get(first)?.push(id)) this.#later.set(first, [id]);
  }

  /** The decisions that count, oldest first. */
  get votes(): readonly Vote[] {
    if (this.#withdrawn.size > 0) this.#votes = this.#votes.filter((vote) => !this.#withdrawn.has(vote));
    this.#withdrawn.clear();
    return this.#votes;
  }

  mayStand(id: string): boolean {
    return !this.decided.has(id) && !this.needed.has(id);
  }

  questionIdOf(id: string): string {
    return this.twins.get(id) ?? id;
  }

  questionOf(id: string): Question | undefined {
    return this.questions.get(this.questionIdOf(id));
  }

  outcomeOf(id: string): Outcome {
    return this.questionOf(id)?.outcome ?? NO_OUTCOME;
  }

  /** Whether the row was picked by its place among the answers, and so whatever its answer was. */
  isPicked(id: string): boolean {
    const question = this.questionOf(id);
    return question !== undefined && this.picked.has(question);
  }

  shownOf(id: string): Shown {
    const known = this.#shown.get(id);
    if (known) return known;
    const { row, run } = this.results.read(this.results.entryOf(id) ?? refuseId(id));
    const key = hasPayload(run) ? this.keyOf(run.payload) : undefined;
    const shown = { cells: digestOf(row), files: filesOf(run), startedAt: run.startedAt, key };
    this.#shown.set(id, shown);
    return shown;
  }

  /** Two payloads give the same answer if they have the same key. */
  keyOf(payload: unknown): string {
    return keyOf(this.by, payload, this.tuples);
  }

  /** Why the row waits although someone once decided it. */
  lapseOf(id: string): Question["lapse"] {
    const question = this.questionOf(id);
    if (question?.outcome.kind !== "none") return undefined;
    if (!question.carried) return question.lapse;
    return question.carried.key === this.shownOf(id).key ? undefined : "labels";
  }

  /** Whether people have decided the row, and the model had their answer. */
  isRight(id: string): boolean {
    const { answer, decisions } = this.outcomeOf(id);
    return answer !== undefined && decisions[0]?.key === this.shownOf(id).key;
  }

  apply(entry: LogEntry): void {
    const index = this.size++;
    switch (entry.type) {
      case "plan":
        this.#adopt(entry, index);
        break;
      case "draw":
        this.#addDraw(this.courses[entry.plan], entry, index);
        break;
      case "cut":
        addCut(this.courses[entry.plan], entry.wrong, index);
        break;
      case "decision":
        this.#decide(entry, index);
        break;
      case "undo": {
        const question = this.questionOf(entry.id);
        const last = question?.history.findLast((vote) => vote.author === reviewerOf(entry));
        if (question) this.#remove(question, (vote) => vote === last);
        break;
      }
      case "reopen":
        this.#retire(this.questionOf(entry.id), () => true, "schema");
        break;
      case "drop":
        this.#drop((vote) => vote.author === entry.reviewer);
        break;
      case "outdate":
        this.outdatedAt = index;
        for (const question of this.questions.values()) {
          const { answer, decisions } = question.outcome;
          const carried = answer ? decisions.at(-1) : question.carried;
          this.#retire(question, () => true);
          question.carried = carried;
          this.#update(question);
        }
    }
  }

  /** The first plan for the same results and target stands, so that nobody can draw again for a luckier sample. */
  #adopt(plan: Plan & { readonly draw?: Draw }, index: number): void {
    const targetOf = ({ results, files, accuracy, by, choices }: Plan): unknown => [
      results,
      files,
      accuracy,
      by,
      choices,
    ];
    if (this.current) this.current.until = index;
    const first = this.courses.find((course) => deepEqual(targetOf(course.plan), targetOf(plan)));
    const { draw, ...own } = plan;
    this.current = first ?? { plan: own, index, until: Infinity };
    this.current.until = Infinity;
    if (!first) this.courses.push(this.current);
    if (draw) this.#addDraw(this.current, draw, index);
  }

  /** Two processes may draw at once, and then the first draw stands. */
  #addDraw(course: Course | undefined, { order, sample }: Draw, index: number): void {
    if (!course || course.draw) return;
    const places = new Map<string, number>();
    for (const id of order) places.set(id, places.size);
    const outside = [...this.results.entries.keys()].filter((id) => !places.has(id));
    course.draw = { index, order, sample: new Set(sample), places, outside };
  }

  #decide(decision: Decision, index: number): void {
    const { id, answer, isGold, seen = index } = decision;
    if (!this.results.entryOf(id)) return;
    const question = this.questionOf(id) ?? this.#open(this.questionIdOf(id));
    const isFirst = question.history.length === 0 && !isGold;
    // The spread comes last, because V8 otherwise gives each vote its own layout, and a pass over them is far slower.
    const vote = {
      index,
      author: reviewerOf(decision),
      key: answer && this.keyOf(answer.payload),
      isFirst,
      isEarly: !this.current?.draw,
      ...decision,
    };
    if (!wasMadeOn(decision, this.shownOf(id))) question.lapse = "input";
    else if (answer && !areWithin(this.by, answer.fields)) question.lapse = "fields";
    else if (seen <= this.outdatedAt) {
      question.retired.push(vote);
      if (answer) question.carried = vote;
    } else {
      this.#votes.push(vote);
      question.history.push(vote);
      if (
        isFirst &&
        answer &&
        isTurnToRepeat(this.firstAnswers++) &&
        !this.current?.plan.isLegacy &&
        !decision.isLegacy
      )
        this.picked.set(question, this.firstAnswers);
    }
    this.#update(question);
  }

  #drop(isHit: (vote: Vote) => boolean): void {
    // A sample that loses answers is no longer complete, and the rows that they called wrong must not hold its cut.
    for (const course of this.courses)
      if ([...(course.draw?.sample ?? [])].some((id) => this.questionOf(id)?.history.some(isHit)))
        course.cut = undefined;
    for (const question of this.questions.values()) this.#retire(question, isHit, "dropped");
  }

  #open(id: string): Question {
    const question = { id, history: [], retired: [], outcome: NO_OUTCOME, version: 0 };
    this.questions.set(id, question);
    return question;
  }

  #retire(question: Question | undefined, isHit: (vote: Vote) => boolean, lapse?: Question["lapse"]): void {
    const hit = [...(question?.history ?? []), ...(question?.carried ? [question.carried] : [])].filter(isHit);
    if (!question || hit.length === 0) return;
    if (question.carried && isHit(question.carried)) question.carried = undefined;
    if (lapse) question.lapse = lapse;
    question.retired.push(...hit);
    this.#remove(question, isHit);
  }

  #remove(question: Question, isHit: (vote: Vote) => boolean): void {
    for (const vote of question.history.filter(isHit)) this.#withdrawn.add(vote);
    question.history = question.history.filter((vote) => !isHit(vote));
    this.#update(question);
  }

  /** Keeping the sets up to date spares each decision a pass over all rows. */
  #update(question: Question): void {
    question.outcome = outcomeOf(question.history);
    question.version = this.size;
    if (question.outcome.pair) this.paired.add(question);
    for (const id of [question.id, ...(this.#later.get(question.id) ?? [])]) {
      const entry = this.results.entries.get(id);
      this.decided.delete(id);
      this.needed.delete(id);
      if (!entry) continue;
      if (question.outcome.answer) this.decided.add(id);
      else if (question.outcome.kind !== "none" || !entry.hasAnswer || this.lapseOf(id)) this.needed.add(id);
    }
  }
}

export function refuseId(id: string): never {
  throw new Error(`The results have no id ${JSON.stringify(id)}.`);
}

/** A decision from 0.1.0 has no digest of the attachments, so it holds only if they have not been read again since. */
function wasMadeOn(decision: Decision, { cells, files, startedAt }: Shown): boolean {
  if (decision.cells !== cells) return false;
  return decision.isLegacy ? files === undefined || startedAt <= (decision.at ?? "") : decision.files === files;
}

/** Picks one of each twenty answers. Its place among them moves, so that a reviewer cannot learn it. */
function isTurnToRepeat(count: number): boolean {
  const block = Math.floor(count / REPEAT_EVERY);
  return REPEAT_EVERY - 1 - (count % REPEAT_EVERY) === Math.floor(scatter(block) * REPEAT_EVERY);
}

function addCut(course: Course | undefined, wrong: readonly string[], index: number): void {
  if (course)
    course.cut = { index: course.cut?.index ?? index, wrong: new Set([...(course.cut?.wrong ?? []), ...wrong]) };
}
