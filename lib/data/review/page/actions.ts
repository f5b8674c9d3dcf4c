// What the page can ask for. The rules are the review's. This adds which row each tab has, and what to tell it.

import { basename } from "node:path";
import { type Answer, isMeasure } from "../log.js";
import type { Vote } from "../outcome.js";
import { type Review, StaleDecision } from "../review.js";
import type { CheckedAnswer } from "../schema.js";
import { describeStatus } from "../statement.js";
import { createHistory } from "./history.js";
import type { Actions, Progress, Seen, View } from "./protocol.js";
import { describeAnswer, type Job, nameOf, toRow } from "./row.js";

interface Sender {
  readonly tab: string;
  readonly reviewer: string;
}

export type Handlers = {
  [Name in keyof Actions]: (
    request: Parameters<Actions[Name]>[0] & Sender,
  ) => ReturnType<Actions[Name]> | Promise<ReturnType<Actions[Name]>>;
};

interface Tab {
  /** The row that is open. No other tab is offered it until `heldUntil`. */
  open?: string | undefined;
  heldUntil: number;
  /** The row that the tab was given last. It comes back after an undo, a visit to the history, or a reload. */
  given?: string | undefined;
  /** What the tab has saved, oldest first. `vote` is absent where that changed nothing. */
  readonly saved: { readonly id: string; readonly vote: Vote | undefined }[];
}

/** How long a silent tab keeps its row. A browser lets a tab in the background speak only once a minute. */
const HOLD_MS = 90_000;

/** The labels hold the model's answers, so they wait until no row is left to be answered blind. */
export function hasLabels(review: Review): boolean {
  return !review.waiting().some((id) => review.isBlind(id));
}

export function createHandlers(job: Job): Handlers {
  const { review, schema } = job;
  const tabs = new Map<string, Tab>();

  function tabOf({ tab }: Sender): Tab {
    const state = tabs.get(tab) ?? { heldUntil: 0, saved: [] };
    state.heldUntil = Date.now() + HOLD_MS;
    tabs.set(tab, state);
    return state;
  }

  function progress(): Progress {
    const { state, decided } = review.status();
    const target = isMeasure(review.plan) ? undefined : review.plan.accuracy;
    const stage = state === "done" ? state : review.stage;
    const [promise] = stage === "cut" ? describeStatus(review) : [];
    return { stage, decided, left: review.left, target, promise };
  }

  /** A decided row is shown with its answer, unless it is being asked for a second time. */
  function show(sender: Sender, id: string, isRevisit: boolean, undone?: Answer): View {
    const isSettled = review.outcomeOf(id).answer !== undefined && !review.isRepeat(id, sender.reviewer);
    const row = toRow(job, id, isRevisit || isSettled, undone);
    tabOf(sender).open = id;
    return { progress: progress(), row };
  }

  function showNext(sender: Sender): View {
    const tab = tabOf(sender);
    const others = [...tabs.values()].filter((other) => other !== tab && other.heldUntil > Date.now());
    const held = new Set(others.map(({ open }) => open));
    const waiting = review.waiting(sender.reviewer);
    const isFree = (id: string): boolean => !held.has(id);
    tab.given = waiting.find((id) => id === tab.given && isFree(id)) ?? waiting.find(isFree);
    tab.open = tab.given;
    if (tab.given !== undefined) return show(sender, tab.given, false);
    const unsure = review.waiting().filter((id) => review.outcomeOf(id).kind === "unsure" && !waiting.includes(id));
    const statement = describeStatus(review);
    return {
      progress: progress(),
      ending: { statement, elsewhere: waiting.length, unsure: unsure.length, hasLabels: hasLabels(review) },
    };
  }

  function check({ id, value }: { id: string; value?: unknown }): Promise<CheckedAnswer> {
    const { run } = review.proposedLine(review.lineOf(id));
    return schema.toAnswer(run, value, { by: review.by, isBlind: review.isBlind(id) });
  }

  function describeOutcome(id: string): string {
    const { kind, answer, decisions } = review.outcomeOf(id);
    const names = [...new Set(decisions.map(nameOf))].join(" and ");
    if (answer) return `${id} stands as ${describeAnswer(answer)}, by ${names}.`;
    return kind === "disputed" ? `The answers on ${id} differ.` : `${id} is undecided.`;
  }

  /** Stores an answer, or without one that the reviewer is unsure. */
  function save(request: Sender & Seen, answer?: Answer): View {
    const { id, reviewer, version, isRevisit } = request;
    const tab = tabOf(request);
    try {
      const [vote] = review.decide([{ id, reviewer, answer, version, overrules: isRevisit }]);
      tab.saved.push({ id, vote });
      if (tab.given === id) tab.given = undefined;
      const saved = answer ? `Saved ${id} as ${describeAnswer(answer)}.` : `Marked ${id} as unsure.`;
      return { ...showNext(request), notice: vote ? saved : `Nothing has changed: ${describeOutcome(id)}` };
    } catch (thrown) {
      if (!(thrown instanceof StaleDecision)) throw thrown;
      const refusal = `Nothing was saved, because this row has changed since you opened it. ${describeOutcome(id)}`;
      return { ...show(request, id, true), refusal };
    }
  }

  function undo(sender: Sender): View {
    const { saved } = tabOf(sender);
    const { id, vote } = saved.at(-1) ?? {};
    if (id === undefined)
      throw new Error("This tab has nothing to undo. To change an earlier decision, open it from the history.");
    const isUndone = vote !== undefined && review.undo(vote);
    saved.pop();
    const view = show(sender, id, !isUndone, isUndone ? vote.answer : undefined);
    const done = isUndone ? `Took back your decision on ${id}.` : "There was nothing to take back.";
    return { ...view, notice: view.row?.seen.isRevisit ? `${done} ${describeOutcome(id)}` : done };
  }

  return {
    setup: () => ({
      file: basename(review.results.path),
      lastReviewer: [...review.ledger.votes].findLast(({ sheet }) => sheet === undefined)?.reviewer,
    }),
    open: ({ id, isRevisit = false, ...sender }) => (id === undefined ? showNext(sender) : show(sender, id, isRevisit)),
    check: async (request) => (await check(request)).issues ?? [],
    async decide(request) {
      const { answer, issues } = await check(request);
      return issues ?? save(request, answer);
    },
    unsure: (request) => save(request),
    undo,
    history: createHistory(job),
    progress(sender) {
      tabOf(sender);
      return progress();
    },
    leave(sender) {
      tabOf(sender).heldUntil = 0;
      return null;
    },
  };
}
