import { appendFileSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { isObject } from "../base/json.js";
import { assert } from "../base/misuse.js";
import { messageOf } from "../base/text.js";
import { Journal } from "../store/journal.js";

/** A request's place in a batch. */
interface BatchEntry {
  readonly batchId: string;
  readonly customId: string;
}

const OPENING = '{"batch":';

/** A custom id is the digest of its request, a dash, and something that makes it unique. */
function digestIn(customId: string): string {
  return customId.slice(0, customId.indexOf("-"));
}

/** Requests that were submitted and that no run is waiting for: those of an earlier process, and of aborted runs. */
export class BatchJournal {
  readonly #unclaimed = new Map<string, BatchEntry[]>();

  constructor(private readonly path: string | undefined) {}

  async load(): Promise<void> {
    if (this.path === undefined) return;
    mkdirSync(dirname(this.path), { recursive: true });
    // A request that was sent again is in a later batch, under the same id.
    const latest = new Map<string, string>();
    const journal = new Journal(this.path, "a+");
    await journal.scan(OPENING, (line) => {
      assert(isObject(line) && typeof line.batch === "string" && Array.isArray(line.requests), "It is not a batch.");
      for (const customId of line.requests) latest.set(customId, line.batch);
    });
    journal.close();
    for (const [customId, batchId] of latest) this.release({ batchId, customId });
  }

  record(batchId: string, customIds: string[]): void {
    if (this.path === undefined) return;
    try {
      appendFileSync(this.path, `${JSON.stringify({ batch: batchId, requests: customIds })}\n`);
    } catch (thrown) {
      // The batch is paid for, so its runs go on waiting for it.
      process.emitWarning(`A restart will not find batch ${batchId}: ${this.path}: ${messageOf(thrown)}`);
    }
  }

  release(entry: BatchEntry): void {
    const digest = digestIn(entry.customId);
    if (!this.#unclaimed.get(digest)?.push(entry)) this.#unclaimed.set(digest, [entry]);
  }

  claim(digest: string): BatchEntry | undefined {
    const entries = this.#unclaimed.get(digest);
    if (entries?.length === 1) this.#unclaimed.delete(digest);
    return entries?.pop();
  }
}
