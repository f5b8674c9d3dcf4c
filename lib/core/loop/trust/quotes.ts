// Checks that the quoted fields of a payload occur in what the model was shown.

import { formatPath, type Path, valueAt } from "../../base/json.js";
import { truncate } from "../../base/text.js";
import { quoting } from "../../base/wording.js";
import { isBlankQuote, Sources } from "../../quotes/passages.js";
import { sourcesIn } from "../../record/sources.js";
import { preview } from "../../schema/describe.js";
import { EVERY_ITEM } from "../../schema/paths.js";
import type { Issue } from "../../schema/standard.js";
import type { Session } from "../session/session.js";
import type { Candidate, Findings } from "./check.js";

type Quote = NonNullable<Findings["quotes"]>[number];

/** A passage that shares less than this with the quote would only mislead the model. */
const LEAST_LIKENESS = 0.3;
const MAX_NEAREST_LENGTH = 400;
/** Each search for the nearest passage reads all the sources, and a rejection has room for only a few. */
const MAX_NEAREST_SEARCHES = 5;

export function checkQuotes({ plan, state }: Session, { input }: Candidate): Findings {
  const { quotes: patterns, finish, finishName } = plan;
  if (!patterns || !finish) return { issues: [] };
  const fields = patterns.flatMap((pattern) => textsAt(input, pattern));
  const shown = fields.length > 0 ? sourcesIn(state.current, finishName) : [];
  const sources = new Sources(shown.map(({ text }) => text));
  const passages = sources.find(fields.map(([, written]) => written));
  const [issues, quotes]: [Issue[], Quote[]] = [[], []];

  for (const [index, [path, written]] of fields.entries()) {
    const passage = passages[index];
    if (passage) {
      const callId = shown[passage.source]?.callId;
      quotes.push({ path: formatPath(path), text: passage.text, ...(callId !== undefined && { callId }) });
    } else issues.push({ path: formatPath(finish.wrapPath(path)), message: whyNot(written) });
  }
  return { issues, quotes };

  function whyNot(written: string): string {
    if (isBlankQuote(written)) return quoting.blank;
    const nearest = issues.length < MAX_NEAREST_SEARCHES ? sources.nearest(written) : undefined;
    const notFound = quoting.notFound(preview(written));
    if (!nearest || nearest.likeness < LEAST_LIKENESS) return notFound;
    return `${notFound}; ${quoting.nearest(JSON.stringify(truncate(nearest.text, MAX_NEAREST_LENGTH)))}`;
  }
}

/** The texts that a pattern leads to. A list at its end stands for each of its items. */
export function textsAt(value: unknown, pattern: readonly string[], path: Path = []): [Path, string][] {
  if (value === undefined || value === null) return [];
  // A schema may turn a number into text, and that number must be in the source too.
  if (typeof value !== "object") return pattern.length === 0 ? [[path, String(value)]] : [];
  const [step = Array.isArray(value) ? EVERY_ITEM : undefined, ...rest] = pattern;
  if (step === undefined) return [];
  return (step === EVERY_ITEM ? Object.keys(value) : [step]).flatMap((key) =>
    textsAt(valueAt(value, [key]), rest, [...path, Array.isArray(value) ? Number(key) : key]),
  );
}
