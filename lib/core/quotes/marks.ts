// Shows where a run's quotes are. A record has their wording but not their place, so the check's own search is repeated.

import { tryParseJson } from "../base/json.js";
import { Sources } from "./passages.js";

/** A quote, or a text that it may come from. A quote is looked for only in the texts of its own `origin`. */
export interface Excerpt {
  readonly text: string;
  readonly origin?: string | undefined;
}

const JSON_STRING_OR_COMMA = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?|(,)/g;

/** Cuts each text into pieces, of which those at odd places are quoted. Give the texts in the order that the model read them. */
export function splitAtQuotes(texts: readonly Excerpt[], quotes: readonly Excerpt[]): string[][] {
  const ranges = texts.map((): [from: number, to: number][] => []);
  for (const origin of new Set(quotes.map((quote) => quote.origin))) {
    const own = texts.map((one) => (one.origin === origin ? one.text : ""));
    const wanted = quotes.filter((quote) => quote.origin === origin).map(({ text }) => text);
    const sources = own.flatMap((text) => [onlyValues(text), text]);
    for (const { source, from, text } of new Sources(sources).find(wanted).filter((found) => found !== undefined))
      ranges[Math.floor(source / 2)]?.push([from, from + text.length]);
  }
  return texts.map(({ text }, at) => {
    const cuts = [0];
    for (const [from, to] of ranges[at]?.sort(([a], [b]) => a - b) ?? []) {
      const done = cuts.at(-1) ?? 0;
      if (to > done) cuts.push(Math.max(from, done), to);
    }
    return cuts.map((cut, index) => text.slice(cut, cuts[index + 1]));
  });
}

/** The check reads JSON's values before its text. This blanks out the keys and the commas, and keeps every offset. */
function onlyValues(text: string): string {
  if (tryParseJson(text) === undefined) return "";
  return text.replace(JSON_STRING_OR_COMMA, (found, colon, comma) =>
    colon || comma ? ";".repeat(found.length) : found,
  );
}
