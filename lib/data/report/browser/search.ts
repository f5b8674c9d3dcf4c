// Finds and marks the words of a search.

import type { PageRow } from "../page/data.js";
import { html, type Part } from "../page/html.js";

/** Each string holds characters that a search takes for the same. */
const ALIKE = ["'‘’‚‛′ʼ", '"“”„‟″«»', "-‐‑‒–—―−", "oø", "lł", "dđ", "iı"];
/** Accents, and the optional vowel signs of Hebrew and Arabic. Other scripts' marks make another letter, and count. */
const ACCENT = "[\\u0300-\\u036f\\u0591-\\u05bd\\u05c1\\u05c2\\u064b-\\u0652]";
const ACCENTS = new RegExp(ACCENT, "g");
/** For a letter or a sign without accents, the characters that a search takes for it. */
const VARIANTS = findVariants();
/** How many characters of a preview come before the first word that was found. */
const LEAD = 25;

/** A row is found if it has every word, in any letter case, with or without accents. */
export class Search {
  readonly #words: RegExp[];
  readonly #anyWord: RegExp | undefined;

  constructor(query: string) {
    const words = withoutAccents(query).match(/\S+/g) ?? [];
    const patterns = words.map((word) => Array.from(word, patternFor).join(""));
    this.#words = patterns.map((pattern) => new RegExp(pattern, "iu"));
    // The longest word is tried first, so that a word inside a longer one does not cut its mark short.
    const longestFirst = patterns.toSorted((a, b) => b.length - a.length);
    this.#anyWord = words.length > 0 ? new RegExp(`(${longestFirst.join("|")})`, "iu") : undefined;
  }

  finds(row: PageRow): boolean {
    return this.#words.every(
      (word) =>
        word.test(row.id) ||
        word.test(row.reason ?? "") ||
        row.input.some(([, text]) => word.test(text)) ||
        row.payload.some(([, text]) => word.test(text)) ||
        row.label?.some(([, text]) => word.test(text)),
    );
  }

  mark(text: string): Part {
    // The pattern is one group, so `split` puts what it matches at the odd places.
    const pieces = this.#anyWord ? text.split(this.#anyWord) : [text];
    return pieces.map((piece, at) => (at % 2 === 1 ? html`<mark>${piece}</mark>` : piece));
  }

  /** The first of the texts that has a word of the search, from shortly before that word. */
  excerpt(texts: string[]): string | undefined {
    for (const text of texts) {
      const at = this.#anyWord ? text.search(this.#anyWord) : -1;
      if (at >= 0) return at > 2 * LEAD ? `…${text.slice(at - LEAD)}` : text;
    }
    return undefined;
  }
}

function withoutAccents(text: string): string {
  return text.normalize("NFD").replace(ACCENTS, "").normalize();
}

function findVariants(): Map<string, string> {
  const variants = new Map<string, string>();
  // Latin, Greek and Cyrillic letters with accents all lie in this range.
  for (let code = 0xc0; code < 0x2000; code++) {
    const character = String.fromCharCode(code);
    const base = withoutAccents(character).toLowerCase();
    if (base !== character.toLowerCase()) variants.set(base, (variants.get(base) ?? base) + character);
  }
  for (const group of ALIKE) {
    const all = Array.from(group, (character) => variants.get(character) ?? character).join("");
    for (const character of group) variants.set(character, all);
  }
  return variants;
}

/** The rows' text is left as it is, so that a match can be marked in it. */
function patternFor(character: string): string {
  const variants = VARIANTS.get(character.toLowerCase());
  return `${variants ? `[${variants}]` : escapePattern(character)}${ACCENT}*`;
}

function escapePattern(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
