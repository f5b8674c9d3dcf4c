import type { Content } from "../../core/agent/types.js";
import type { Client } from "../../core/model/client.js";
import type { Stop } from "../../core/record/run.js";
import type { RedoKind } from "../journal/redo.js";

/** The options of `runDataset`. */
export interface DatasetOptions<Row = unknown> {
  /** The JSON Lines file to append to. Checkpoints are kept beside it while any row is unfinished. */
  out: string;
  /** The column that holds a row's id. By default `id` if the first row has one, or else the row's number. */
  id?: string | undefined;
  /**
   * What the model sees of a row, in place of the agent's own `prompt`. It is a template such as `"{text}"`, or a
   * function that returns text or content blocks, and may be async.
   * @example
   * prompt: async ({ path }) => [await fileBlock(path), { type: "text", text: "Extract the totals." }]
   */
  prompt?: string | { render(row: Row): Content | PromiseLike<Content> }["render"] | undefined;
  /** The `context` of every run. Required if the agent declares one. */
  context?: unknown;
  /** The client that sends the requests, such as a `batchClient`. By default it is the agent's own. */
  client?: Client | undefined;
  /** The model to run. By default it is the agent's own. */
  model?: string | undefined;
  /** Runs a random sample of this many rows. By default all rows are run. */
  sample?: number | undefined;
  /** Selects which rows `sample` draws. The same seed draws the same rows. @default 0 */
  seed?: number | undefined;
  /** How many rows run at the same time. @default 8 */
  concurrency?: number | undefined;
  /** Reads only the first this many rows of the input, including finished ones. By default all rows are read. */
  limit?: number | undefined;
  /**
   * A cap in US dollars on the total cost of `out`, including earlier starts of the job. At most one request goes past
   * the cap. Every model needs a price, child agents' too. By default there is no cap.
   */
  maxCost?: number | undefined;
  /**
   * Which finished rows to run again from the start. A stop, such as `"max_steps"`, selects the rows that ended with
   * it. `"failed"` selects rows without a payload. `"changed"` selects rows that were run with a different model,
   * prompt or schema.
   * @default []
   */
  redo?: readonly RedoKind[] | undefined;
  /** Takes the rows that the input no longer has out of the results. Their lines stay in the file. @default false */
  prune?: boolean | undefined;
  /** Stops the job when it aborts. No request or tool starts after that, and unfinished rows keep their checkpoints. */
  signal?: AbortSignal | undefined;
  /** How many milliseconds a job that is stopping waits for requests and tools that are still running. @default 5000 */
  graceMs?: number | undefined;
  /** Called after each row, and when a rate limit pauses the job. */
  onProgress?: ((progress: DatasetProgress) => void) | undefined;
  /**
   * Called for each row that cannot be run. By default the job runs the other rows, and then rejects with a list of
   * these.
   */
  onProblem?: ((problem: { readonly where: string; readonly message: string }) => void) | undefined;
}

interface Totals {
  /** Rows that ran to a stop in this start of the job. */
  readonly ran: number;
  /** Rows that an earlier start had finished. */
  readonly skipped: number;
  /** Rows that could not be run. */
  readonly problems: number;
  /** How the rows ended, skipped ones included. */
  readonly stops: Readonly<Partial<Record<Stop, number>>>;
  /**
   * The cost in US dollars of all starts of the job, including child agents. Undefined if no model's price is known.
   */
  readonly costUsd: number | undefined;
  /** Set if a model without a price has replied. What it cost is not in `costUsd`. */
  readonly hasUnknownCost?: true;
}

/** The progress of a job, as passed to `onProgress`. */
export interface DatasetProgress extends Totals {
  /** Rows that are running now. */
  readonly running: number;
  /** When the current pause for a rate limit ends, in milliseconds since 1970. Undefined if the job is not paused. */
  readonly pausedUntil: number | undefined;
}

/** How a job ended. */
export interface DatasetResult extends Totals {
  /** Why the job ended. Unless it is `complete`, some rows are left, and running the job again continues with them. */
  readonly ended: "complete" | "interrupted" | "max_cost";
}
