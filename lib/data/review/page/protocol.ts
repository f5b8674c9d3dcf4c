// What the review page and its server send each other.

import type { Issue } from "../../../core/schema/standard.js";

/** A place in a form. It names its control by index, so that a schema that contains itself is finite as JSON. */
export interface Slot {
  readonly control: number;
  readonly help?: string | undefined;
  /** Set if the place may be left empty. It says how that is written in the payload. */
  readonly absent?: "omitted" | "null" | undefined;
}

export type Control =
  | { readonly kind: "choice"; readonly values: unknown[]; readonly isList?: boolean }
  | { readonly kind: "text" | "number" | "json"; readonly format?: string | undefined }
  | { readonly kind: "list"; readonly item: Slot }
  | { readonly kind: "object"; readonly fields: [name: string, Slot][] }
  | { readonly kind: "union"; readonly members: Slot[] };

/** The first control is that of the payload. */
export type Form = Control[];

export interface Setup {
  readonly file: string;
  readonly lastReviewer: string | undefined;
}

export interface Progress {
  readonly stage: "learning" | "sample" | "cut" | "done";
  readonly decided: number;
  /** About how many answers are still needed. Before the last round, more may follow. */
  readonly left: number;
  /** The accuracy that the plan aims for. It is absent if the review only measures the agent. */
  readonly target: number | undefined;
  /** In the last round: what could be promised if the review stopped now. */
  readonly promise: string | undefined;
}

/** A piece of a row's input. */
export interface Part {
  readonly kind: "text" | "pdf" | "image";
  readonly title: string;
  /** A text in pieces, of which those at odd places are quoted. */
  readonly pieces: string[];
  /** A file is fetched by this index among the row's files. */
  readonly file: number;
  /** In a conversation: whether the agent said this, or it is the message that the row answers. */
  readonly turn?: "agent" | "latest" | undefined;
}

/** What a reviewer saw of a row. Each decision names it. */
export interface Seen {
  readonly id: string;
  /** It changes with each decision on the row. */
  readonly version: string;
  /** Whether the row was opened out of turn, with the answer that stands. */
  readonly isRevisit: boolean;
}

export interface Row {
  readonly seen: Seen;
  readonly parts: Part[];
  readonly columns: Part[];
  readonly form: Form;
  /** The first field that must be right. */
  readonly mainField: readonly string[];
  /** What the form starts with. */
  readonly value: unknown;
  /** Says what the reviewer is to do. */
  readonly note: string;
  /** The answer that stands, or those of reviewers who disagree. */
  readonly answers: [reviewer: string, answer: string][];
}

export interface Ending {
  readonly statement: string[];
  /** How many rows are open in other tabs, and how many wait because this reviewer was unsure. */
  readonly elsewhere: number;
  readonly unsure: number;
  readonly hasLabels: boolean;
}

export interface View {
  readonly progress: Progress;
  /** Says what the last action did. */
  readonly notice?: string;
  /** Set if the last action was refused. It says why. */
  readonly refusal?: string;
  /** It is absent if no row is left for this tab. */
  readonly row?: Row;
  readonly ending?: Ending;
}

export interface History {
  readonly rows: { readonly id: string; readonly text: string; readonly answer: string }[];
  readonly hasMore: boolean;
}

/** What each action is sent, beside the tab and the reviewer, and what it answers. */
export interface Actions {
  setup(request: object): Setup;
  /** Opens this row, or else the next one that waits. */
  open(request: { id?: string | undefined; isRevisit?: boolean | undefined }): View;
  /** Says what is wrong with an answer, and stores nothing. */
  check(request: { id: string; value?: unknown }): Issue[];
  /** Stores a decision and opens the next row. If the row has changed since it was seen, it is shown again. */
  decide(request: Seen & { value?: unknown }): View | Issue[];
  unsure(request: Seen): View;
  /** Takes back this tab's last decision, and opens its row. */
  undo(request: object): View;
  history(request: { search: string; limit: number }): History;
  /** Also tells the server that the tab is still open. */
  progress(request: object): Progress;
  leave(request: object): null;
}

/** What the history shows in place of an answer. */
export const UNSURE = "(unsure)";
