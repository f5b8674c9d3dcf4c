/** Shortens text without leaving half a surrogate pair, which the API refuses. */
export function truncate(text: string, length: number): string {
  return (text.length > length ? `${text.slice(0, length - 1)}…` : text).toWellFormed();
}

export function isBlank(text: string): boolean {
  return !/\S/.test(text);
}

/** What a thrown value says, whatever was thrown. */
export function messageOf(thrown: unknown): string {
  try {
    if (typeof thrown !== "object" || thrown === null) return String(thrown);
    if ("message" in thrown && typeof thrown.message === "string") return thrown.message || String(thrown);
    return JSON.stringify(thrown);
  } catch {
    return "an error that cannot be printed";
  }
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

/** For names and labels that match without regard to case, or to spaces around them. */
export function foldCase(name: string): string {
  return name.trim().normalize().toLowerCase();
}
