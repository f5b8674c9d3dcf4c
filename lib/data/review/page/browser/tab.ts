// What belongs to this tab and outlasts a reload: its reviewer, its id, and the edits that are not saved yet.

import type { Seen } from "../protocol.js";

/** A form's values, oldest first, each with the field that was edited. `at` is the one that is shown. */
export interface Draft {
  readonly steps: { readonly value: unknown; readonly field?: string | undefined }[];
  readonly at: number;
}

interface Tab {
  readonly id: string;
  reviewer: string;
  /** The row that is open. */
  seen?: Seen | undefined;
}

const NAME_KEY = "finial reviewer";
/** The path holds the server's token, so another job on the same port has another key. */
const TAB_KEY = `finial tab ${location.pathname}`;

// The state is stored only while the page reloads. Otherwise a duplicated tab would inherit it, and undo this one's work.
const stored = JSON.parse(sessionStorage.getItem(TAB_KEY) ?? "{}");
sessionStorage.removeItem(TAB_KEY);
addEventListener("pagehide", () => sessionStorage.setItem(TAB_KEY, JSON.stringify({ tab, drafts: [...drafts] })));

export const tab: Tab = stored.tab ?? { id: crypto.randomUUID(), reviewer: "" };
/** By the row's id. */
export const drafts = new Map<string, Draft>(stored.drafts);

// A new tab starts with the name that was given last, and then keeps it.
tab.reviewer = sessionStorage.getItem(NAME_KEY) ?? localStorage.getItem(NAME_KEY) ?? "";
sessionStorage.setItem(NAME_KEY, tab.reviewer);

export function setReviewer(name: string): void {
  tab.reviewer = name;
  for (const storage of [sessionStorage, localStorage]) storage.setItem(NAME_KEY, name);
}
