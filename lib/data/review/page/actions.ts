// What the page can ask for: the next row, a decision, an undo and a reviewer's history.

import { basename } from "node:path";
import { foldCase, truncate } from "../../../core/base/text.js";
import type { Answer, Decision } from "../log.js";
import { reviewerOf, type Vote } from "../outcome.js";
import type { Review } from "../review.js";
import type { PayloadSchema } from "../schema.js";
import { describeStatus } from "../statement.js";
import { choicesForm, wholeForm } from "./form.js";
import { type Actions, type History, type Progress, UNSURE, type View } from "./protocol.js";
import { describeAnswer, partsOfRow, toRow } from "./row.js";

interface Sender {
  readonly tab: string;
  readonly reviewer: string;
}

export type Handlers = {
  [Name in keyof Actions]: (
    request: Parameters<Actions[Name]>[0] & Sender,
  ) => ReturnType<Actions[Name]> | Promise<ReturnType<Actions[Name]>>;
};

/** How long a silent tab keeps its row. A browser lets a tab in the background speak only once a minute. */
const HOLD_MS = 90_000;
const PREVIEW_LENGTH = 160;
const SEARCHED_LENGTH = 5000;

export function createHandlers(review: Review, schema: PayloadSchema): Handlers {
  /** The row that each tab has open. No other tab is offered it. */
  const holds = new Map<string, { id: string; until: number }>();
  /** The start of each decided row's text. Without it, each letter of a search would read all their files again. */
  const texts = new Map<string, string>();
  const choices = (): ReturnType<PayloadSchema["blindFields"]> => schema.blindFields(review.plan.by);

  function lastOwn(id: string, reviewer: string): Vote | undefined {
    return review.historyOf(id).findLast((decision) => reviewerOf(decision) === reviewerOf({ reviewer }));
  }

  function progress(): Progress {
    // The accuracy is left out, since during the sample its changes would show whether an answer was the model's.
    const { state, decided, waiting } = review.status();
    return { state, decided, waiting, target: review.plan.accuracy, statement: describeStatus(review) };
  }

  function show({ tab, reviewer }: Sender, id: string, own: Decision | undefined = lastOwn(id, reviewer)): View {
    const row = toRow(review, id, choices(), own);
    holds.set(tab, { id, until: Date.now() + HOLD_MS });
    return { progress: progress(), row };
  }

  function showNext(sender: Sender): View {
    holds.delete(sender.tab);
    const held = new Set([...holds.values()].filter(({ until }) => until > Date.now()).map(({ id }) => id));
    const waiting = review.waiting(sender.reviewer);
    const id = waiting.find((id) => !held.has(id));
    if (id !== undefined) return { ...show(sender, id), row: toRow(review, id, choices(), undefined) };
    return { progress: progress(), elsewhere: waiting.length };
  }

  function record(request: Sender & { id: string; round: number }, answer?: Answer): View {
    const { id, reviewer } = request;
    const overrules = lastOwn(id, reviewer) !== undefined && !review.isRepeat(id, reviewer);
    review.decide([{ id, reviewer, answer, overrules }]);
    return showNext(request);
  }

  function textOf(id: string): string {
    const read = (): string[] =>
      partsOfRow(review, review.lineOf(id)).map((part) => (part.kind === "text" ? part.text : part.title));
    const text = texts.get(id) ?? read().join(" ").slice(0, SEARCHED_LENGTH);
    texts.set(id, text);
    return text;
  }

  function history({ reviewer, search, limit }: Sender & { search: string; limit: number }): History {
    const rows: History["rows"] = [];
    for (const id of review.decidedBy(reviewer).toReversed()) {
      const own = lastOwn(id, reviewer)?.answer;
      const answer = own ? describeAnswer(own, review.plan.by) : UNSURE;
      const text = textOf(id);
      if (![id, answer, text].some((one) => foldCase(one).includes(foldCase(search)))) continue;
      if (rows.length === limit) return { rows, hasMore: true };
      rows.push({ id, text: truncate(text, PREVIEW_LENGTH), answer: truncate(answer, PREVIEW_LENGTH) });
    }
    return { rows, hasMore: false };
  }

  return {
    setup() {
      const fields = choices();
      const decisions = [...review.ledger.votes];
      return {
        file: basename(review.results.path),
        forms: { whole: wholeForm(schema), choices: fields && choicesForm(schema, fields) },
        mainField: review.plan.by[0] ?? [],
        lastReviewer: decisions.findLast(({ sheet }) => sheet === undefined)?.reviewer,
      };
    },
    open: (request) => (request.id === undefined ? showNext(request) : show(request, request.id)),
    async decide(request) {
      const { id, value } = request;
      const asked = { by: review.plan.by, isBlind: review.isBlind(id) };
      const { answer, issues } = await schema.toAnswer(review.lineOf(id).run, value, asked);
      return issues ? { issues } : record(request, answer);
    },
    unsure: (request) => record(request),
    undo(request) {
      const { reviewer, id = review.decidedBy(reviewer).at(-1) } = request;
      if (id === undefined) throw new Error("You have no decision to undo.");
      const undone = lastOwn(id, reviewer);
      if (undone) review.undo(undone);
      // The form keeps the answer that was taken back, so that an undo by mistake costs one key.
      return show(request, id, lastOwn(id, reviewer) ?? undone);
    },
    history,
    progress({ tab }) {
      const hold = holds.get(tab);
      if (hold) hold.until = Date.now() + HOLD_MS;
      return progress();
    },
    leave({ tab }) {
      holds.delete(tab);
      return null;
    },
  };
}
