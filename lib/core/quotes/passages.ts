// Finds quotes in sources. The time grows with the length of the quotes plus that of the sources.

import { type PlainText, plainQuote, plainSource, toOriginalRange, toPlainOffset } from "./layout.js";
import { PhraseSearch } from "./phrases.js";
import { isInsideWord, joinSplitWords, splitWordsIn, type Tokens, tokenize } from "./tokens.js";

export interface Passage {
  /** As the source spells it. */
  readonly text: string;
  /** The index of that source. */
  readonly source: number;
  /** The offset in that source at which the passage begins. */
  readonly from: number;
}

/** A source as it is written, or as it reads without its layout. A quote may follow either. */
interface View {
  readonly text: string;
  readonly tokens: Tokens;
  /** Whether a quote may begin or end at this offset. */
  isBoundary(offset: number): boolean;
  /** The source's own passage for a range of this view. */
  passageAt(from: number, to: number): Passage;
}

/** How many tokens are added, at most, to make the nearest passage begin or end with a whole word. */
const LONGEST_WORD = 10;

export class Sources {
  readonly #views: View[];

  constructor(texts: readonly string[]) {
    this.#views = texts.flatMap(viewsOf);
  }

  /** For each quote, its first occurrence that is made of whole words and whole numbers. */
  find(quotes: readonly string[]): (Passage | undefined)[] {
    const found: (Passage | undefined)[] = quotes.map(() => undefined);
    const spellings = quotes.flatMap((quote, id) => {
      const texts = isBlankQuote(quote) ? [] : [...new Set([quote, plainQuote(quote).text])];
      return texts.map((text) => ({ id, tokens: tokenize(text) }));
    });
    // A hyphen at a line's end may split a word, belong to it, or be a dash. Only a quote that has the word whole tells.
    const quoted = new Set(spellings.flatMap(({ tokens }) => tokens.words));
    const split = this.#views.flatMap(({ text, tokens }) => splitWordsIn(text, tokens));
    const joined = new Set(split.filter((word) => quoted.has(word)));

    for (const words of joined.size > 0 ? [joined, new Set<string>()] : [joined]) {
      const phrases = spellings.map(({ id, tokens }) => ({ id, words: joinSplitWords(tokens, words).words }));
      const search = new PhraseSearch(phrases);
      for (const view of this.#views) {
        const tokens = joinSplitWords(view.tokens, words);
        search.scan(tokens.words, (ids, first, last) => {
          const [from = 0, to = 0] = [tokens.from[first], tokens.to[last]];
          const splitsCharacter = tokens.from[first - 1] === from || tokens.to[last + 1] === to;
          if (splitsCharacter || !view.isBoundary(from) || !view.isBoundary(to)) return false;
          for (const id of ids) found[id] ??= view.passageAt(from, to);
          return true;
        });
      }
    }
    return found;
  }

  /** The passage that shares the most with the quote, and how much that is, from 0 to 1. */
  nearest(quote: string): { text: string; likeness: number } {
    const wanted = tokenize(plainQuote(quote).text).words;
    let best = { text: "", shared: 0 };
    for (const view of this.#views) {
      const { shared, last } = closestWindow(view.tokens.words, wanted);
      if (shared > best.shared) best = { shared, text: withWholeWords(view, last + 1 - wanted.length, last) };
    }
    return { text: best.text, likeness: best.shared / wanted.join("").length };
  }
}

export function isBlankQuote(quote: string): boolean {
  return tokenize(plainQuote(quote).text).words.length === 0;
}

function viewsOf(original: string, source: number): View[] {
  const plain = plainSource(original);
  const passageAt = (from: number, to: number): Passage => ({ text: original.slice(from, to), source, from });
  const written: View = {
    text: original,
    tokens: tokenize(original),
    isBoundary: (offset) => !isInsideWord(original, offset) && !isInsideWordAsRead(plain, offset),
    passageAt,
  };
  if (plain.edits.length === 0) return [written];
  const read: View = {
    text: plain.text,
    tokens: tokenize(plain.text),
    isBoundary: (offset) => !isInsideWord(plain.text, offset),
    passageAt: (from, to) => passageAt(...toOriginalRange(plain, from, to)),
  };
  return [written, read];
}

/** Markup can stand inside a word, as in `non-<b>refundable</b>`. */
function isInsideWordAsRead(plain: PlainText, originalOffset: number): boolean {
  const offset = toPlainOffset(plain, originalOffset);
  return offset !== undefined && isInsideWord(plain.text, offset);
}

/** Slides a window as long as the quote over the words, and counts the characters of the words that both have. */
function closestWindow(words: readonly string[], wanted: readonly string[]): { shared: number; last: number } {
  const lacking = new Map<string, number>();
  for (const word of wanted) lacking.set(word, (lacking.get(word) ?? 0) + 1);
  /** Takes a word into the window, or with -1 out of it. Returns the change in shared characters. */
  function move(word: string = "", by: 1 | -1): number {
    const before = lacking.get(word);
    if (before === undefined) return 0;
    lacking.set(word, before - by);
    return Math.max(before, before - by) > 0 ? by * word.length : 0;
  }
  let [shared, best] = [0, { shared: 0, last: 0 }];
  for (let last = 0; last < words.length; last++) {
    shared += move(words[last], 1) + (last >= wanted.length ? move(words[last - wanted.length], -1) : 0);
    if (shared > best.shared) best = { shared, last };
  }
  return best;
}

/** The model is told to copy this passage, so it must be one that passes. */
function withWholeWords({ tokens, isBoundary, passageAt }: View, first: number, last: number): string {
  const starts = tokens.from.slice(Math.max(first - LONGEST_WORD, 0), Math.max(first, 0) + 1);
  const ends = tokens.to.slice(last, last + LONGEST_WORD);
  return passageAt(starts.findLast(isBoundary) ?? starts[0] ?? 0, ends.find(isBoundary) ?? ends[0] ?? 0).text;
}
