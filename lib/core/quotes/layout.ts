// Takes out of a text what only lays it out or encodes it: Markdown, HTML, JSON's escapes and invisible characters.

import { characterEntitiesHtml4 } from "character-entities-html4";
import { firstWhere } from "../base/search.js";

/** A stretch of the original text, and what stands for it in the plain text. */
export interface Edit {
  readonly from: number;
  readonly to: number;
  readonly plainFrom: number;
  readonly plainTo: number;
}

export interface PlainText {
  readonly text: string;
  /** In the order of the text. */
  readonly edits: readonly Edit[];
}

type Rule = readonly [pattern: RegExp, replace: (found: string) => string];

const nothing = (): string => "";
const lineBreak = (): string => "\n";

/** These carry no words of their own, so they may also be taken out of a quote. */
const SPELLING: Rule[] = [
  [/\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/u, (found) => JSON.parse(`"${found}"`)],
  [/\\[*_`#[\]{}()<>|.!+~$&-]/u, (found) => found.slice(1)],
  [/&(?:#\d{1,6}|#[xX][\da-fA-F]{1,5}|[a-zA-Z]\w{1,7});/u, decodeEntity],
  [/\u00ad(?=[ \t]{0,100}[\r\n\f])/u, () => "-"],
  // PDFium writes one of the last two in place of a hyphen and the line break after it.
  [/[\p{Cf}\cB\ufffe]/u, nothing],
  // An asterisk between two digits or two spaces is a product, and an underscore inside a word is part of the word.
  [/(?<=\d)\*+(?=\d)|(?<=\S )\*(?= )/u, (found) => found],
  [/\*(?! )|(?<=\S)\*|`|(?<![\p{L}\p{N}_])_{1,3}|_{1,3}(?![\p{L}\p{N}_])/u, nothing],
  [/<\/?(?:b|i|u|em|strong|code|mark)>/u, nothing],
  [/\|/u, lineBreak],
];

const INLINE_TAGS = "a|b|i|u|em|strong|code|mark|span|font|small|abbr|cite|wbr";
const ATTRIBUTES = "(?:\\s[^<>=]{0,50}=[^<>]{0,2000})?";
const inEitherCase = (names: string): string => `(?:${names}|${names.toUpperCase()})`;

/** If these were taken out of a quote, it could make up a link's address or a sign such as `>`. */
const STRUCTURE: Rule[] = [
  [/(?<=\p{L})\[(?=[^[\]]{0,500}\]\()/u, () => " "],
  [/!?\[(?=[^[\]]{0,500}\]\()|\]\([^()]{0,2000}(?:\([^()]{0,200}\)[^()]{0,200})?\)/u, nothing],
  [new RegExp(`</?${inEitherCase(INLINE_TAGS)}${ATTRIBUTES}>`, "u"), nothing],
  // Struck-out text says something else than it would without its tags, so those stay.
  [new RegExp(`<(?!/?${inEitherCase("s|del|strike")}\\b)/?[a-zA-Z][\\w:-]{0,50}${ATTRIBUTES} ?/?>`, "u"), lineBreak],
  [/<!--[^<>]{0,2000}-->/u, nothing],
  [/^[ \t]{0,20}(?:(?:#{1,6}|[-*+•])[ \t]|>[> ]{0,20})/u, () => " "],
  [/^[ \t|:]{0,20}[-=]{3}[-= \t|:]{0,500}$/u, lineBreak],
];

/** A source as its reader sees it. */
export const plainSource = remover([...STRUCTURE, ...SPELLING]);
/** A quote without the emphasis and the escapes that a model may have added to it. */
export const plainQuote = remover(SPELLING);

function remover(rules: Rule[]): (original: string) => PlainText {
  const anyRule = new RegExp(rules.map(([pattern]) => `(${pattern.source})`).join("|"), "gmu");
  return (original) => {
    const edits: Edit[] = [];
    let shift = 0;
    const text = original.replace(anyRule, (found: string, ...groups: unknown[]) => {
      const plain = rules[groups.indexOf(found)]?.[1](found) ?? found;
      // `replace` passes the offset of the match after its groups.
      const from = Number(groups[rules.length]);
      const plainFrom = from + shift;
      if (plain !== found) edits.push({ from, to: from + found.length, plainFrom, plainTo: plainFrom + plain.length });
      shift += plain.length - found.length;
      return plain;
    });
    return { text, edits };
  };
}

function decodeEntity(entity: string): string {
  const name = entity.slice(1, -1);
  if (name.startsWith("#")) return String.fromCodePoint(Number(`0${name.slice(1)}`));
  if (name === "apos") return "'";
  if (name === "shy") return "";
  return Object.hasOwn(characterEntitiesHtml4, name) ? (characterEntitiesHtml4[name] ?? entity) : entity;
}

/** Where an offset of the original is in the plain text. It is undefined inside something that was taken out. */
export function toPlainOffset({ edits }: PlainText, offset: number): number | undefined {
  const edit = edits[countWhile(edits, ({ from }) => from < offset) - 1];
  if (!edit) return offset;
  return offset < edit.to ? undefined : edit.plainTo + offset - edit.to;
}

/** Where a range of the plain text is in the original. It takes in the markup at its ends. */
export function toOriginalRange({ edits }: PlainText, from: number, to: number): [from: number, to: number] {
  const offsetAfter = (count: number, offset: number): number => {
    const edit = edits[count - 1];
    return edit ? edit.to + offset - edit.plainTo : offset;
  };
  const before = countWhile(edits, ({ plainFrom }) => plainFrom < from);
  const through = countWhile(edits, ({ plainTo }) => plainTo <= to);
  return [offsetAfter(before, from), offsetAfter(through, to)];
}

/** How many edits at the start of the list pass the test, by binary search. */
function countWhile(edits: readonly Edit[], holds: (edit: Edit) => boolean): number {
  return firstWhere(0, edits.length, (index) => {
    const edit = edits[index];
    return edit === undefined || !holds(edit);
  });
}
