// Reads what a reviewer has said in one row of a sheet.

import { valueAt } from "../../../core/base/json.js";
import { foldCase } from "../../../core/base/text.js";
import type { Run } from "../../../core/record/run.js";
import { unguardCell } from "../../export/guard.js";
import { toCellText } from "../../export/table.js";
import { areWithin, columnOf, leavesOf, withField } from "../../scoring/fields.js";
import type { Answer } from "../log.js";
import type { Review } from "../review.js";
import type { PayloadSchema } from "../schema.js";
import type { SheetRow } from "./columns.js";
import { assertNoStrayAnswer, type Edit, findEdits, quote } from "./edits.js";
import { assertSurelyEdited, isSameValue, RELEASED_REVISION } from "./released.js";
import { BLIND, digestOfCells, digestOfPayload, parseRevision } from "./revision.js";
import { readBoolean, withEmptyValues } from "./value.js";

export interface RowDecision {
  readonly kind: "edited" | "confirmed" | "unsure" | "untouched";
  readonly round: number;
  readonly reviewer: string | undefined;
  readonly answer?: Answer | undefined;
  readonly edits: Edit[];
}

/** What the reviewer was given. */
interface Shown {
  /** The run whose payload the cells are compared with. A blind row has none. */
  readonly run: Run | undefined;
  readonly round: number;
  /** Set if the row has run again since, with another answer. It is the digest of the cells as they were written. */
  readonly outdated?: string | undefined;
}

const APPROVALS = /^(ok|x|yes|true|1|[✓✔☑✅]\ufe0f?)$/u;
const DOUBTS = /^(unsure|\?)$/;
const UNION_ADVICE =
  "To change the kind of answer, fill in every cell of the new kind, its tag too, and empty the others.";

/** @throws If the row cannot be taken. The message says why. */
export async function readRow(row: SheetRow, review: Review, schema: PayloadSchema): Promise<RowDecision> {
  const { run, round, outdated } = findShown(row, review);
  const { mark, reviewer } = readMark(row);
  if (mark === "unsure") return { kind: "unsure", round, reviewer, edits: [] };

  const isGuarded = parseRevision(row.revision) !== undefined;
  const edits = findEdits(row, run?.payload, schema).filter((edit) => isGuarded || !isSameValue(row, edit));
  const isEdited = outdated === undefined ? edits.length > 0 : differsFromDigest(row, outdated);
  if (isEdited && run && !isGuarded) assertSurelyEdited(row, edits, mark !== undefined);
  const answer = isEdited || mark ? await toAnswer(row, run, edits, review, schema) : undefined;
  assertNoStrayAnswer(row, answer?.payload, review.by, schema);
  return { kind: isEdited ? "edited" : mark ? "confirmed" : "untouched", round, reviewer, answer, edits };
}

function findShown({ line, revision: code, textOf }: SheetRow, review: Review): Shown {
  const revision = parseRevision(code);
  const final = review.finalLine(line).run;
  if (!revision) {
    if (code !== "" && !RELEASED_REVISION.test(code)) throw new Error("Its `revision` has been changed. Put it back.");
    if (textOf("source") === "person") return { run: final, round: review.outcomeOf(line.id).round };
    // Only an export has the column `stop`, and only an export shows the answers of a blind sample.
    return { run: review.isBlind(line.id) && textOf("stop") === "" ? undefined : line.run, round: 0 };
  }
  const { cells, shown, round } = revision;
  if (!review.cellsOf(line.id).startsWith(cells))
    throw new Error("The row's input has changed since this sheet was written. Remove it, and have it reviewed anew.");
  if (shown === BLIND) return { run: undefined, round };
  const run = [line.run, final].find(({ payload }) => digestOfPayload(payload) === shown);
  return run ? { run, round } : { run: line.run, round, outdated: shown };
}

function readMark({ textOf, revision }: SheetRow): { mark?: "ok" | "unsure"; reviewer: string | undefined } {
  const text = unguardCell(textOf("reviewed"));
  const reviewer = textOf("reviewer") || undefined;
  // The first release's sheets took `no` and `false` for an empty cell.
  if (text === "" || (RELEASED_REVISION.test(revision) && readBoolean(text) === false)) return { reviewer };
  if (APPROVALS.test(foldCase(text))) return { mark: "ok", reviewer };
  if (DOUBTS.test(foldCase(text))) return { mark: "unsure", reviewer };
  throw new Error(
    `\`reviewed\` says ${quote(text)}. It takes ok if the row is right, or unsure. A name goes in \`reviewer\`, and a correction in the payload's cells.`,
  );
}

function differsFromDigest({ cells, fields, line: { run } }: SheetRow, digest: string): boolean {
  const filled = leavesOf(run.payload).filter((field) => valueAt(run.payload, field) !== null);
  const present = fields.map(([, field]) => field);
  if (!areWithin(filled, present))
    throw new Error("The row has run again since this sheet was written, and the sheet lacks some of its fields.");
  return [String, unguardCell].every(
    (read) => digest !== digestOfCells(fields.map(([name, field]) => [field, read(toCellText(cells[name]))])),
  );
}

async function toAnswer(
  { line }: SheetRow,
  shown: Run | undefined,
  edits: Edit[],
  { by }: Review,
  schema: PayloadSchema,
): Promise<Answer> {
  const edited = edits.reduce((payload, { field, value }) => withField(payload, field, value), shown?.payloadInput);
  if (edited === undefined) throw new Error("The row is marked as right, but it has no answer. Fill in its payload.");
  const input = shown ? withEmptyValues(edited, shown.payloadInput, schema.root, schema.flatten) : edited;
  const { answer, issues } = await schema.toAnswer(line.run, input, { by, isBlind: !shown });
  if (issues) {
    const faults = issues.map(({ path, message }) => `${columnOf(path ? [path] : [])}: ${message}.`);
    throw new Error([...faults, ...(shown && schema.root.anyOf ? [UNION_ADVICE] : [])].join(" "));
  }
  // A sheet shows a transform's output, and an edit of that is not an input.
  const transformed = shown && edits.find(({ field, value }) => !isKept(value, valueAt(answer.payload, field)));
  if (!transformed) return answer;
  throw new Error(`${columnOf(transformed.field)} cannot be corrected in a sheet, because the schema transforms it.`);
}

/** Whether the schema gave a value back unchanged, apart from defaults that it filled in. */
function isKept(input: unknown, output: unknown): boolean {
  if (input === undefined || input === null || input === output) return true;
  if (typeof input !== "object" || (Array.isArray(input) && input.length !== valueAt(output, ["length"]))) return false;
  return Object.entries(input).every(([key, child]) => isKept(child, valueAt(output, [key])));
}
