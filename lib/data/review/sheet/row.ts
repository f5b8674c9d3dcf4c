// Reads what a reviewer has said in one row of a sheet.

import { valueAt } from "../../../core/base/json.js";
import { foldCase } from "../../../core/base/text.js";
import type { Run } from "../../../core/record/run.js";
import { unguardCell } from "../../export/guard.js";
import { toCellText } from "../../export/table.js";
import { areWithin, columnOf, leavesOf, withField } from "../../scoring/fields.js";
import type { Answer, Decision } from "../log.js";
import { outcomeOf } from "../outcome.js";
import type { Review } from "../review.js";
import { describeIssues, type PayloadSchema } from "../schema.js";
import type { SheetRow } from "./columns.js";
import { assertNoStrayAnswer, type Edit, findEdits, quote } from "./edits.js";
import { assertSurelyEdited, isSameValue, RELEASED_REVISION } from "./released.js";
import { BLIND, codeOfInput, digestOfCells, digestOfPayload, parseRevision } from "./revision.js";
import { readBoolean, withEmptyValues } from "./value.js";

export interface RowDecision extends Turn, Pick<Decision, "reviewer" | "answer"> {
  readonly kind: "edited" | "confirmed" | "unsure" | "untouched";
  readonly edits: Edit[];
}

/** Which of the row's questions the reviewer was answering. */
type Turn = Pick<Decision, "round" | "isRepeat" | "seen">;

/** What the reviewer was given. */
interface Shown extends Turn {
  /** The run whose payload the cells are compared with. A blind row has none. */
  readonly run: Run | undefined;
  /** Set if the row has run again since, with another answer. It is the digest of the cells as they were written. */
  readonly outdated?: string | undefined;
}

const APPROVALS = /^(ok|x|yes|true|1|[✓✔☑✅]\ufe0f?)$/u;
const DOUBTS = /^(unsure|\?)$/;
const UNION_ADVICE =
  "To change the kind of answer, fill in every cell of the new kind, its tag too, and empty the others.";

/** @throws If the row cannot be taken. The message says why. */
export async function readRow(row: SheetRow, review: Review, schema: PayloadSchema): Promise<RowDecision> {
  const { run, outdated, ...turn } = findShown(row, review);
  const { mark, reviewer } = readMark(row);
  if (mark === "unsure") return { kind: "unsure", ...turn, reviewer, edits: [] };

  const isGuarded = parseRevision(row.revision) !== undefined;
  const edits = findEdits(row, run?.payload, schema).filter((edit) => isGuarded || !isSameValue(row, edit));
  const isEdited = outdated === undefined ? edits.length > 0 : differsFromDigest(row, outdated);
  if (isEdited && run && !isGuarded) assertSurelyEdited(row, edits, mark !== undefined);
  const answer = isEdited || mark ? await toAnswer(row, run, edits, review, schema) : undefined;
  assertNoStrayAnswer(row, answer?.payload, review.by, schema);
  return { kind: isEdited ? "edited" : mark ? "confirmed" : "untouched", ...turn, reviewer, answer, edits };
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
  const { cells, shown, seen } = revision;
  const input = review.ledger.shownOf(line.id);
  // The revision of a sheet from 0.1.0 does not cover attachments, so they must not have been read again since.
  const planned = review.ledger.courses.findLast(({ plan }) => plan.isLegacy)?.plan.at;
  const isOlder = seen === undefined && (planned === undefined ? line.attempt === 1 : input.startedAt <= planned);
  if (!(isOlder ? input.cells : codeOfInput(input)).startsWith(cells))
    throw new Error("The row's input has changed since this sheet was written. Remove it, and have it reviewed anew.");
  const then = outcomeOf(review.historyOf(line.id).filter(({ index }) => index < (seen ?? 0)));
  const turn = { round: revision.round ?? then.round, isRepeat: then.answer && true, seen: seen ?? 0 };
  if (shown === BLIND) return { run: undefined, ...turn };
  const run = [review.proposedLine(line).run, line.run, final].find(
    ({ payload }) => digestOfPayload(payload) === shown,
  );
  return run ? { run, ...turn } : { run: line.run, ...turn, outdated: shown };
}

function readMark({ textOf, revision }: SheetRow): { mark?: "ok" | "unsure"; reviewer: string | undefined } {
  const text = unguardCell(textOf("reviewed"));
  // In an export, that column names whoever decided the row before.
  const reviewer = (textOf("source") === "" && textOf("reviewer")) || undefined;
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
  if (issues)
    throw new Error([describeIssues(issues), ...(shown && schema.root.anyOf ? [UNION_ADVICE] : [])].join(" "));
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
