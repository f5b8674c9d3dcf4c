/** Shortens text without splitting a surrogate pair, because the API rejects unpaired surrogates. */
export function truncate(text: string, length: number): string {
  return (text.length > length ? `${text.slice(0, length - 1)}…` : text).toWellFormed();
}

export function isBlank(text: string): boolean {
  return !/\S/.test(text);
}

/** Returns a readable message for any thrown value, whether or not it is an `Error`. */
export function messageOf(thrown: unknown): string {
  try {
    if (typeof thrown !== "object" || thrown === null) return String(thrown);
    if ("message" in thrown && typeof thrown.message === "string") return thrown.message || String(thrown);
    return JSON.stringify(thrown);
  } catch {
    return "an error that cannot be printed";
  }
}

export function number(value: number): string {
  return value.toLocaleString("en-US");
}

/** A share that is not exactly 0 or 1 is never rounded to 0% or 100%. */
export function percent(share: number): string {
  if (share > 0 && share < 0.001) return "<0.1%";
  return share < 1 && share > 0.999 ? ">99.9%" : `${(share * 100).toFixed(1)}%`;
}

export function plural(count: number, noun: string): string {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** A share that a user typed, such as 95% or 99.5%, with no more digits than it has. */
export function exactPercent(share: number): string {
  return `${Number((share * 100).toPrecision(12))}%`;
}

/** The first few ids, for a message. */
export function listIds(ids: readonly string[]): string {
  const named = ids.slice(0, 5).map((id) => JSON.stringify(truncate(id, 40)));
  const rest = ids.length - named.length;
  return named.join(", ") + (rest > 0 ? ` and ${number(rest)} more` : "");
}

/** Normalises a name or a label, so that comparisons ignore case and surrounding spaces. */
export function foldCase(name: string): string {
  return name.trim().normalize().toLowerCase();
}

/** Spells a character as JSON and JavaScript do, such as `\u003c`. */
export function toUnicodeEscape(char: string): string {
  return `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Throws if the text is not base64. */
export function fromBase64(base64: string): Uint8Array {
  const characters = atob(base64);
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return bytes;
}
