// What the page holds as JSON. The command writes it, and the browser's script reads it.

/** A named piece of text, such as a column or a payload's field. `tone` is the CSS class that colours it. */
export type Line = [name: string, text: string, tone?: string | undefined];

export interface PageRow extends PageRun {
  readonly id: string;
  /** Indexes into the page's list of tags. A filter chooses rows by their tags. */
  readonly tags: number[];
  /** The row's columns. Those that the model saw come first. */
  readonly input: Line[];
  /** How many lines of `input` the model saw. */
  readonly seen: number;
  readonly label?: Line[] | undefined;
  /** The passages that the payload quotes, in the source's own wording. `origin` is the name of that line in a transcript. */
  readonly quotes?: { readonly text: string; readonly origin: "user" | "result" }[] | undefined;
  /** The run of the same row in the file that `--against` names. */
  readonly other?: PageRun | undefined;
}

/** How one run ended. */
export interface PageRun {
  readonly stop: string;
  readonly payload: Line[];
  /** For a run without a payload: the error, or what the model said in its place. */
  readonly failure?: string | undefined;
  /** `right`, or `wrong` with the reason. */
  readonly verdict?: string | undefined;
  /** Set if a judge or a function gave the verdict: its file, and what it wrote. */
  readonly decidedBy?: string | undefined;
  readonly reason?: string | undefined;
  readonly confidence?: number | undefined;
  readonly votes?: string | undefined;
}

/** One value of one filter, such as `["stop", "finish"]`. */
export type Tag = [name: string, value: string];

export interface Transcript {
  /** The model, the steps and the cost. */
  readonly spend: string;
  readonly sections: { readonly heading: string; readonly lines: Line[] }[];
}

/** Each key is the id of the script element that holds its value. */
export interface PageData {
  "row-data": PageRow[];
  "tag-data": Tag[];
  "transcript-data": [id: string, Transcript][];
}
