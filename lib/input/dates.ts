/** A date as ISO 8601 text without a zone, and without a time if that is midnight: `2024-03-01`, `2024-03-01T09:30:00`. */
export function dateToText(date: Date): string {
  return date.toISOString().replace(/(T00:00:00)?\.000Z$|Z$/, "");
}
