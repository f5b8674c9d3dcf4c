// A review from code, and the results with what it has decided.

import { definitionOf } from "../../core/agent/agent.js";
import type { Agent } from "../../core/agent/types.js";
import { deepFreeze } from "../../core/base/json.js";
import { assert, Misuse } from "../../core/base/misuse.js";
import { checkOptions, is, rule } from "../../core/base/options.js";
import { messageOf } from "../../core/base/text.js";
import type { Call, Run } from "../../core/record/run.js";
import { type ResultLine, Results } from "../../runners/journal/results.js";
import { onlyFields } from "../scoring/fields.js";
import { linesOf } from "../scoring/read.js";
import { reviewerOf } from "./outcome.js";
import { ensurePlan, type PlanOptions } from "./plan.js";
import { type LiveDecision, Review, type Source, type Status } from "./review.js";
import { PayloadSchema } from "./schema.js";
import { describeStatus } from "./statement.js";

/** A row's final answer. A person who decided a failed run may have given only the fields that must be right. */
type Label<P> =
  | { readonly source: "model"; readonly payload: P }
  | { readonly source: Exclude<Source, "model">; readonly payload: Partial<P> | undefined };

type AgentWith<P, C extends Call = Call, V = unknown> = Pick<Agent<P, never, never, C, P, V>, "parse">;

/** A review that `openReview` has opened. It sees the results as they were then, and every process's decisions. */
export interface OpenReview<P = unknown> {
  status(): Status;
  /** The sentences that say what is promised, or why nothing is. */
  statement(): string;
  /**
   * The rows to decide in this round, in order. Call it again after a few decisions, and the order has learnt from them.
   *
   * @param reviewer Who is going to answer. Rows that are asked twice then go to someone else where that is possible.
   */
  waiting(reviewer?: string): {
    readonly id: string;
    readonly row: unknown;
    /** The answer to confirm or correct. It is undefined if the review is blind, or the run has failed. */
    readonly payload: P | undefined;
    /** The answers of reviewers who disagree. The next decision settles it. */
    readonly dispute: { readonly reviewer: string | undefined; readonly payload: unknown }[];
  }[];
  /**
   * Stores decisions, which are on the disk when this resolves. A payload needs only the fields that must be right.
   *
   * @throws With the code `invalid_input` if an id or a payload is not valid. Nothing is stored then.
   */
  decide(
    decisions: readonly ({ id: string; reviewer?: string | undefined } & ({ payload: unknown } | { unsure: true }))[],
  ): Promise<void>;
  /** Each row's final answer, as JSON. */
  labels(): Iterable<{ readonly id: string } & Label<P>>;
  /** Closes the results file. */
  close(): Promise<void>;
}

const PLAN_OPTIONS = {
  agent: is.anything,
  overallAccuracy: rule("a number above 0 and below 1", (value) => typeof value === "number" && value > 0 && value < 1),
  measure: is.boolean,
  by: rule(
    "a field's name, or a list of them",
    (value) => [value].flat().length > 0 && [value].flat().every((name) => typeof name === "string"),
  ),
  confidence: is.text,
  sample: is.count(1),
  seed: is.count(0),
};
const DECISION = { id: is.required("`id`", is.string), reviewer: is.text, payload: is.anything, unsure: is.boolean };

/**
 * Opens the review of a results file, and makes its plan if there is none. It is the review of `finial review`, and
 * shares its decisions.
 *
 * @example
 * const review = await openReview("results.jsonl", { agent: triage, by: "intent" });
 * for (const { id, row } of review.waiting()) await review.decide([{ id, payload: await ask(row), reviewer: "Ann" }]);
 */
export async function openReview<P>(
  file: string,
  options: PlanOptions & {
    /** The agent whose schema checks people's answers. */
    agent: AgentWith<P>;
  },
): Promise<OpenReview<P>> {
  assert(typeof file === "string", "openReview() takes the path of a results file.");
  checkOptions("openReview()", options, PLAN_OPTIONS);
  assert(
    !options.measure || options.overallAccuracy === undefined,
    "`measure` promises no accuracy, so leave out `overallAccuracy`.",
  );
  const schema = new PayloadSchema(definitionOf(options.agent, "The `agent` of openReview()").plan);
  const results = await Results.open(file, "read");
  try {
    const review = new Review(results);
    for (const warning of review.log.warnings()) process.emitWarning(warning);
    await ensurePlan(review, schema, options);
    review.advance();
    return toOpenReview(review, schema);
  } catch (thrown) {
    await results.close();
    throw thrown;
  }
}

/** The casts hold because the payloads are those of the schema's agent. */
export function toOpenReview<P>(review: Review, schema: PayloadSchema): OpenReview<P> {
  /** The decided rows that `waiting` has given out. An answer to one is a second answer, and not a change of mind. */
  const repeats = new Set<string>();
  /** The round in which `waiting` last gave out each row. */
  const rounds = new Map<string, number>();
  const current = (): Review => {
    review.refresh();
    return review;
  };

  async function check(decision: Parameters<OpenReview["decide"]>[0][number]): Promise<LiveDecision> {
    checkOptions("decide()", decision, DECISION);
    const { id, reviewer } = decision;
    try {
      if ("unsure" in decision && decision.unsure) return { id: review.lineOf(id).id, reviewer };
      const { run } = review.proposedLine(review.lineOf(id));
      return { id, reviewer, answer: await schema.complete(run, Object(decision).payload, review.plan) };
    } catch (cause) {
      throw new Misuse(`The decision on ${JSON.stringify(id)}: ${messageOf(cause)}`, { code: "invalid_input", cause });
    }
  }

  return {
    status: () => current().status(),
    statement: () => describeStatus(current()).join("\n"),
    waiting: (reviewer) =>
      current()
        .waiting(reviewer)
        .map((id) => {
          const { row, run } = review.proposedLine(review.lineOf(id));
          const { answer, dispute, round } = review.outcomeOf(id);
          if (answer) repeats.add(id);
          rounds.set(id, round);
          const answers = dispute.map(({ reviewer, answer }) => ({
            reviewer,
            payload: onlyFields(review.by, answer?.payload),
          }));
          return { id, row, payload: review.isBlind(id) ? undefined : (run.payload as P), dispute: answers };
        }),
    async decide(decisions) {
      assert(Array.isArray(decisions), "decide() takes a list of `{ id, payload, reviewer }`.");
      const checked: LiveDecision[] = [];
      for (const decision of decisions) checked.push(await check(decision));
      current().decide(
        checked.map((decision) => {
          const { id, reviewer } = decision;
          const { answer, decisions: standing, dispute, round } = review.outcomeOf(id);
          // An answer to a row that was given out before its dispute arose joins the dispute, and does not settle it.
          if (dispute.length > 0 && (rounds.get(id) ?? round) < round) {
            const own = dispute.findLast((vote) => vote.author === reviewerOf(decision));
            return { ...decision, round: round - 1, isRepeat: own ? own.isRepeat : true };
          }
          const isRepeat = answer && (repeats.delete(id) || review.isRepeat(id) || review.isRepeat(id, reviewer));
          // A reviewer may change their own mind. Another reviewer's answer is a second opinion.
          return {
            ...decision,
            overrules: !isRepeat && standing.every((vote) => vote.author === reviewerOf(decision)),
          };
        }),
      );
    },
    *labels() {
      for (const line of linesOf(current().results))
        yield { id: line.id, payload: review.finalLine(line).run.payload, source: review.sourceOf(line.id) } as {
          id: string;
        } & Label<P>;
    },
    close: () => review.results.close(),
  };
}

/**
 * Iterates over a results file, and yields the latest line of each id. `payload` is the row's final answer, which after
 * a review may be a person's, and `source` says whose it is. Only one run is in memory at a time.
 *
 * @throws If the file is damaged, or a payload does not fit the agent's schema.
 * @example
 * for await (const { id, payload } of readResults("results.jsonl", { agent: triage })) console.log(id, payload?.status);
 */
export async function* readResults<P = unknown, C extends Call = Call, V = unknown>(
  file: string,
  options: {
    /**
     * The agent that wrote the file. Each run is then checked with `agent.parse`, and has that agent's types.
     * By default payloads are not checked, and their type is `unknown`.
     */
    agent?: AgentWith<P, C, V> | undefined;
  } = {},
): AsyncGenerator<Omit<ResultLine, "run"> & { readonly run: Run<P, C, V> } & Label<P>> {
  assert(typeof file === "string", "readResults() takes the path of a results file.");
  checkOptions("readResults()", options, { agent: is.anything });
  const { agent } = options;
  const finish = agent && definitionOf(agent, "`agent`").plan.finish;
  const results = await Results.open(file, "read");
  try {
    const review = new Review(results);
    for (const warning of review.log.warnings()) process.emitWarning(warning);
    for (const line of linesOf(results)) {
      const typed = await agent?.parse(line.run).catch((cause) => {
        throw new Error(`${file}, id ${JSON.stringify(line.id)}: ${messageOf(cause)}`, { cause });
      });
      // Without an agent, `P` and `C` are their defaults, which every stored run fits.
      const run = typed ?? (deepFreeze(line.run) as Run<P, C, V>);
      const final = review.finalLine(line).run;
      const parsed = final === line.run ? { value: run.payload } : await finish?.parseStored(final.payloadInput);
      const payload = parsed && "value" in parsed ? parsed.value : final.payload;
      yield { ...line, run, ...({ payload, source: review.sourceOf(line.id) } as Label<P>) };
    }
  } finally {
    await results.close();
  }
}
