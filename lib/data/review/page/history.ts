// Searches the rows that a reviewer has decided.

import { foldCase, truncate } from "../../../core/base/text.js";
import { findMatches, wordsOf } from "./labels.js";
import { type History, UNSURE } from "./protocol.js";
import { describeAnswer, type Job, partsOfRow } from "./row.js";

const PREVIEW_LENGTH = 160;
const SEARCHED_LENGTH = 5000;

export function createHistory(job: Job): (request: { reviewer: string; search: string; limit: number }) => History {
  const { review } = job;
  /** The start of each decided row's text. Without it, each letter of a search would read all their files again. */
  const texts = new Map<string, { preview: string; words: string }>();

  function textOf(id: string): { preview: string; words: string } {
    const known = texts.get(id);
    if (known) return known;
    const parts = partsOfRow(job, id);
    const join = (some: typeof parts): string => some.map(({ text, title }) => text || title).join(" ");
    const preview = truncate(join(parts.filter(({ turn }) => turn === "latest")) || join(parts), PREVIEW_LENGTH);
    texts.set(id, { preview, words: wordsOf(join(parts).slice(0, SEARCHED_LENGTH)).join(" ") });
    return textOf(id);
  }

  /** The answer that stands, which need not be the reviewer's own. */
  function answerOf(id: string): string {
    const { kind, answer } = review.outcomeOf(id);
    return answer ? describeAnswer(answer) : `(${kind})`;
  }

  return ({ reviewer, search, limit }) => {
    const [typed, words] = [foldCase(search), wordsOf(search).join(" ")];
    const ids = review.decidedBy(reviewer).toReversed();
    // A row comes where it passes its first test, so Enter on a whole id opens that row.
    const tests = [
      (id: string) => id === search.trim(),
      (id: string) => foldCase(id) === typed,
      (id: string) => foldCase(id).includes(typed),
      (id: string) => (typed === UNSURE ? answerOf(id) === UNSURE : findMatches([answerOf(id)], search).length > 0),
      (id: string) => typed !== UNSURE && words !== "" && textOf(id).words.includes(words),
    ];
    const found = new Set<string>();
    for (const test of tests) for (const id of ids) if (found.size <= limit && test(id)) found.add(id);
    const rows = [...found]
      .slice(0, limit)
      .map((id) => ({ id, text: textOf(id).preview, answer: truncate(answerOf(id), PREVIEW_LENGTH) }));
    return { rows, hasMore: found.size > limit };
  };
}
