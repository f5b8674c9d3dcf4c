// Keeps the results in step with an input from which rows have been deleted, or in which they have been put back.

import { listIds, plural } from "../../core/base/text.js";
import type { Checkpoints } from "../journal/checkpoints.js";
import type { Results } from "../journal/results.js";
import type { ReaderOptions } from "./row-reader.js";

/**
 * Rows leave the results only under `prune`, because several inputs may be run into one file on purpose.
 *
 * @param seen The ids that this start of the job has met.
 * @param isWholeInput Whether those are all that the input has.
 */
export function matchInput(
  { results, checkpoints }: { results: Results; checkpoints: Checkpoints },
  seen: ReadonlyMap<string, unknown>,
  isWholeInput: boolean,
  { out, prune, onNotice, inputRows }: ReaderOptions & { inputRows?: number | undefined },
): void {
  const size = { inputRows: isWholeInput ? seen.size : inputRows };
  for (const id of [...results.removed.keys()]) if (seen.has(id)) results.relabel(id, size);
  if (!isWholeInput) {
    if (prune)
      onNotice?.("No row was removed, because that takes a run of the whole input in which every row can be read.");
    return;
  }
  const deleted = [...new Set([...results.entries.keys(), ...checkpoints.rows.keys()])].filter((id) => !seen.has(id));
  const rows = `${plural(deleted.length, "row")} that the input does not have: ${listIds(deleted)}`;
  if (deleted.length > 0)
    onNotice?.(
      prune ? `Removed ${rows}.` : `${out} holds ${rows}. If they were deleted, add --prune to leave them out.`,
    );
  for (const id of prune ? deleted : []) {
    results.relabel(id, { ...size, removed: true });
    checkpoints.rows.delete(id);
  }

  // The newest line says how large the input is. If that is too large now, the job would look unfinished for ever.
  const [id, entry] = results.newest() ?? [];
  const recorded = entry && results.read(entry).inputRows;
  const isStale =
    recorded === undefined
      ? [...results.entries.values()].some(({ position = 0 }) => position > seen.size)
      : recorded > results.entries.size;
  if (id !== undefined && isStale) results.relabel(id, size);
}
