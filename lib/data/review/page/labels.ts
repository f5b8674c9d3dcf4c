// How values are shown, and how a few typed letters find one. The label box and the history both spell by this.

const NOTHING_MATCHES = Infinity;

export function labelOf(value: unknown): string {
  if (value === null || value === undefined) return "(none)";
  return typeof value === "string" && value !== "" ? value : JSON.stringify(value);
}

/** Formats a value as text, with each item of a list on its own line. */
export function toText(value: unknown): string {
  const itemText = (item: unknown): string => (typeof item === "string" ? item : (JSON.stringify(item) ?? ""));
  return Array.isArray(value) && value.length > 0 ? value.map(itemText).join("\n") : itemText(value);
}

/** The values that match, the best first. `ca ar`, `arriv` and `ca` all find `card_arrival`. */
export function findMatches<Value>(values: Value[], typed: string): Value[] {
  if (typed.trim() === "") return values;
  return values
    .map((value) => ({ value, rank: rankOfValue(value, typed.trim()), length: labelOf(value).length }))
    .filter(({ rank }) => rank !== NOTHING_MATCHES)
    .sort((a, b) => a.rank - b.rank || a.length - b.length)
    .map(({ value }) => value);
}

function rankOfValue(value: unknown, typed: string): number {
  if (typeof value === "boolean") return Math.min(rankOf(String(value), typed), rankOf(value ? "yes" : "no", typed));
  if (value !== null && value !== undefined) return rankOf(labelOf(value), typed);
  // Unless it is typed in full, the empty value comes after every real one, so that `no` never finds it before `false`.
  if (/^\(?(none|null)\)?$/i.test(typed)) return 1.5;
  return 100 + Math.min(rankOf("(none)", typed), rankOf("null", typed));
}

function rankOf(label: string, typed: string): number {
  const [words, parts] = [wordsOf(label), wordsOf(typed)];
  const everyPart = (test: (part: string, at: number) => boolean | undefined): boolean =>
    parts.length > 0 && parts.every(test);
  const initials = words.map((word) => word[0]).join("");
  const rank = [
    label === typed,
    label.toLowerCase() === typed.toLowerCase(),
    label.toLowerCase().startsWith(typed.toLowerCase()),
    everyPart((part, at) => words[at]?.startsWith(part)),
    everyPart((part) => words.some((word) => word.startsWith(part))),
    everyPart((part) => words.join("").includes(part)),
    parts.length > 0 && initials.startsWith(parts.join("")),
  ].indexOf(true);
  return rank < 0 ? NOTHING_MATCHES : rank;
}

/** In lower case and without accents. */
export function wordsOf(text: string): string[] {
  const plain = text.normalize("NFKD").replace(/\p{M}/gu, "");
  return plain.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
}
