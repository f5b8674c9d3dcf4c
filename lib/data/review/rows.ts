// What a review needs to know of the results as a whole: whether they have changed, and which rows are the same question.

import { createHash } from "node:crypto";
import { isObject } from "../../core/base/json.js";
import { blocksOf } from "../../core/record/content.js";
import type { Message, Run } from "../../core/record/run.js";
import type { ResultLine, Results } from "../../runners/journal/results.js";
import { digestOf } from "../scoring/fields.js";
import { idColumnsOf, linesOf } from "../scoring/read.js";
import type { Plan } from "./log.js";

export interface Rows {
  /** A digest of the ids, cells and payloads, whatever their order in the file. */
  readonly digest: string;
  /** A digest of the attachments, if any row has one. */
  readonly files: string | undefined;
  /** When the latest run with an attachment began. */
  readonly filesAt: string;
  /** Rows that differ only in their id are twins. This gives, for each later twin, the id of the first. */
  readonly twins: ReadonlyMap<string, string>;
}

/** Reads the file once. */
export function surveyRows(results: Results): Rows {
  const idColumns = idColumnsOf(results);
  const digests: string[] = [];
  const files: string[] = [];
  const firsts = new Map<string, string>();
  const twins = new Map<string, string>();
  let filesAt = "";

  // The prompt is compared too, because an id that the model was shown, such as an order's, makes another question.
  function findTwin({ id, row, run }: ResultLine): void {
    const cells = isObject(row) ? Object.entries(row).filter(([name]) => !idColumns.includes(name)) : row;
    const key = createHash("sha256")
      .update(JSON.stringify([cells, inputOf(run)]))
      .digest("base64");
    const first = firsts.get(key);
    if (first === undefined) firsts.set(key, id);
    else twins.set(id, first);
  }

  for (const line of linesOf(results)) {
    const { id, row, run } = line;
    digests.push(digestOf([id, row, run.payload]));
    findTwin(line);
    const own = filesOf(run);
    if (own === undefined) continue;
    files.push(`${id} ${own}`);
    if (run.startedAt > filesAt) filesAt = run.startedAt;
  }
  // A decision on a row that has left the job still holds for its twins.
  for (const entry of results.removed.values()) findTwin(results.read(entry));
  return {
    digest: digestOf(digests.sort()),
    files: files.length > 0 ? digestOf(files.sort()) : undefined,
    filesAt,
    twins,
  };
}

/** A plan from 0.1.0 has no digest of the attachments, so it holds only if none has been read since. */
export function isPlanFor(plan: Plan, { digest, files, filesAt }: Rows): boolean {
  return plan.results === digest && (plan.isLegacy ? filesAt <= (plan.at ?? "") : plan.files === files);
}

/** A digest of the images and documents that the run was given, if there were any. */
export function filesOf(run: Run): string | undefined {
  const blocks = inputOf(run).flatMap(blocksOf);
  const sources = blocks.flatMap((block) => (block.type === "image" || block.type === "document" ? block.source : []));
  return sources.length > 0 ? digestOf(sources) : undefined;
}

/** The messages that the run was asked to answer. In a conversation, they include all that came before. */
export function inputOf({ messages, progress }: Run): readonly Message[] {
  return messages.slice(0, progress.followUp === undefined ? (progress.inputMessages ?? 1) : progress.followUp + 1);
}
