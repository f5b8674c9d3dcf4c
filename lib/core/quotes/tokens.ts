// Splits a text into tokens, in which case, white space, Unicode form and the style of punctuation no longer matter.

/** A run of letters, a run of digits, or any other character. `from` and `to` are offsets in the text. */
export interface Tokens {
  readonly words: string[];
  readonly from: number[];
  readonly to: number[];
}

const SCRIPTS_WITHOUT_SPACES = ["Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan"];
/** A letter of a script that puts spaces between its words. U+02BC counts as a letter, but is used as an apostrophe. */
const LETTER = `(?:(?![\\u02bc\\u30fc\\uff70\\uff9e\\uff9f${SCRIPTS_WITHOUT_SPACES.map((name) => `\\p{sc=${name}}`).join("")}])\\p{L})`;
/** The bounds keep the regular expression's stack small. The range holds the half-width voicing marks of Japanese. */
const TOKEN = new RegExp(`${LETTER}(?:${LETTER}|\\p{M}){0,200}|\\p{Nd}{1,200}|\\S[\\p{M}\\uff9e\\uff9f]{0,30}`, "gu");

/** White space, invisible characters, and the dot that is left when a Turkish İ is put in lower case. */
const IGNORED = /[\p{White_Space}\p{Cf}\p{Variation_Selector}]|(?<=i)\u0307/gu;
const PLAIN_PUNCTUATION: [RegExp, string][] = [
  [/[‘’‚‛′ʼ`]/g, "'"],
  [/[“”„‟«»]|''/g, '"'],
  [/[‐‑‒–—―−]/g, "-"],
];

export function tokenize(text: string): Tokens {
  const tokens: Tokens = { words: [], from: [], to: [] };
  const known = new Map<string, string[]>();
  for (const { 0: piece, index } of text.matchAll(TOKEN)) {
    // One character can become several tokens, as an ellipsis does.
    const words = known.get(piece) ?? fold(piece).match(TOKEN) ?? [];
    known.set(piece, words);
    // Spaces make no token, so without this mark `1. 5` would equal `1.5`, and `- 40` would equal `-40`.
    const mark = isPartOfNumber(words.join(""), text, index) ? "#" : "";
    for (const word of words) {
      tokens.words.push(word + mark);
      tokens.from.push(index);
      tokens.to.push(index + piece.length);
    }
  }
  return tokens;
}

function fold(piece: string): string {
  // Going through upper case makes ß equal to ss, and both lower cases of sigma equal.
  const lower = piece.normalize("NFKC").toLowerCase().toUpperCase().toLowerCase();
  const plain = lower.normalize().replace(IGNORED, "");
  return PLAIN_PUNCTUATION.reduce((text, [pattern, sign]) => text.replace(pattern, sign), plain);
}

const HYPHEN = "[-‐‑]";
const SPACES = "[\\t\\p{Zs}]{0,100}";
/** Text from a PDF may have an empty line or a page break between two lines. */
const LINE_END = `${SPACES}[\\r\\n\\f\\u2028]\\s{0,100}`;
/** Text from a PDF may also have a space before the hyphen. */
const AT_LINE_END = new RegExp(`${SPACES}${HYPHEN}${LINE_END}(?=\\p{L})`, "uy");
/** A long word in a narrow column can take this many lines. */
const MAX_WORD_LINES = 4;

/** The words that hyphens may split over several lines, each without those hyphens. */
export function splitWordsIn(text: string, { words, to }: Tokens): string[] {
  const endsLine = (hyphen: number): boolean => matchesAt(AT_LINE_END, text, to[hyphen - 1] ?? 0);
  const split: string[] = [];
  for (let at = words.indexOf("-", 1); at >= 0; at = words.indexOf("-", at + 1))
    split.push(...joinedFrom(words, at - 1, endsLine));
  return split;
}

/** Makes one token of each of these words, wherever it has hyphens. */
export function joinSplitWords(tokens: Tokens, split: ReadonlySet<string>): Tokens {
  if (split.size === 0) return tokens;
  const { words, from, to } = tokens;
  const joined: Tokens = { words: [], from: [], to: [] };
  for (let at = 0; at < words.length; at++) {
    const wholes = joinedFrom(words, at, () => true);
    const longest = wholes.findLastIndex((whole) => split.has(whole));
    joined.words.push(wholes[longest] ?? words[at] ?? "");
    joined.from.push(from[at] ?? 0);
    at += 2 * (longest + 1);
    joined.to.push(to[at] ?? 0);
  }
  return joined;
}

/** The word at `first` joined with the word after its hyphen, then also with the word after the next hyphen, and so on. */
function joinedFrom(words: readonly string[], first: number, joins: (hyphen: number) => boolean): string[] {
  const wholes: string[] = [];
  for (let at = first + 1; words[at] === "-" && wholes.length < MAX_WORD_LINES - 1 && joins(at); at += 2)
    wholes.push(`${wholes.at(-1) ?? words[first]}${words[at + 1]}`);
  return wholes;
}

const DIGIT = "\\p{Nd}";
const WORD_START = `(?:${LETTER}|${DIGIT})`;
const WORD_END = `${WORD_START}\\p{M}{0,30}`;
const SIGN = `(?:[-−－]|(?<!${WORD_END})[+–])`;
const CURRENCY = "(?:\\p{Sc}[ \\u00a0]?)?";

/** The surroundings in which each of these characters belongs to a number. The dot in a pattern is that character. */
const IN_NUMBER = new Map([
  ["-", new RegExp(`(?<!${WORD_END}).${CURRENCY}\\.?${DIGIT}`, "uy")],
  [".", new RegExp(`(?<!${LETTER}|\\.).${DIGIT}`, "uy")],
  [",", new RegExp(`(?<=${DIGIT}).${DIGIT}`, "uy")],
]);

function isPartOfNumber(word: string, text: string, offset: number): boolean {
  const surroundings = IN_NUMBER.get(word);
  return surroundings !== undefined && matchesAt(surroundings, text, offset);
}

/** What holds two parts of one word or number together: what comes before, what stands between, and what follows. */
const JOINTS: [before: string, between: string, after: string][] = [
  [WORD_END, `(?:${HYPHEN}|_)?`, WORD_START],
  [WORD_END, `${HYPHEN}${LINE_END}`, WORD_START],
  [`${LETTER}[nN]`, "['’ʼ]", `[tT](?!${LETTER})`],
  [DIGIT, "[.,:/'’．٫٬]", DIGIT],
  [DIGIT, "", "\\p{No}"],
  [`(?<![.,${DIGIT}])${DIGIT}{1,3}`, "[ \\u00a0\\u2009\\u202f]", `${DIGIT}{3}(?!${DIGIT})`],
  [SIGN, CURRENCY, `\\.?${DIGIT}`],
  [`(?<!${WORD_END}|\\.)\\.`, "", DIGIT],
];

const INSIDE_WORD = [
  ...JOINTS.map(([before, between, after]) => `(?<=${before})(?=${between}${after})`),
  ...JOINTS.map(([before, between, after]) => `(?<=${before}${between})(?=${after})`),
  `(?<=${WORD_END}${HYPHEN})(?=${LINE_END}${WORD_START})`,
].join("|");
// This takes several milliseconds to compile, which a program that checks no quote should not pay on import.
let insideWord: RegExp | undefined;

/** Whether this offset is inside a word, a hyphenated word, or a number with its sign and its decimals. */
export function isInsideWord(text: string, offset: number): boolean {
  insideWord ??= new RegExp(INSIDE_WORD, "uy");
  return matchesAt(insideWord, text, offset);
}

function matchesAt(pattern: RegExp, text: string, offset: number): boolean {
  pattern.lastIndex = offset;
  return pattern.test(text);
}
