// Checks what a person has decided about a record's calls. Whatever cannot be honoured throws, before anything runs.

import { deepEqual, isObject, jsonClone } from "../base/json.js";
import { assert, Misuse } from "../base/misuse.js";
import { isError } from "../base/shared.js";
import { messageOf } from "../base/text.js";
import type { Plan } from "../loop/plan.js";
import { blocksOf, toolUses } from "../record/content.js";
import type { Approval, Call, Checkpoint, OpenCalls } from "../record/run.js";
import { toStoredResult, wasNotRun } from "../record/tool-result.js";
import { userMessage } from "./start.js";
import type { ResumeOptions } from "./types.js";

export type Order = Pick<ResumeOptions, "message" | "approvals" | "results">;
export const ORDER_OPTIONS = ["message", "approvals", "results"];

export type Decisions = Required<Pick<OpenCalls, "approvals" | "results">>;

/** Resolves to the decisions that are new. One that was honoured before is left out, so repeating it does no harm. */
export async function checkOrder(
  plan: Plan,
  record: Checkpoint,
  { message, approvals, results }: Order,
): Promise<Decisions> {
  if (message !== undefined) userMessage(message, "`message`");
  for (const [name, given] of Object.entries({ approvals, results })) {
    assert(
      !given || message === undefined,
      `Give \`${name}\` or \`message\`, not both: a message answers pending calls as not approved.`,
    );
    assert(!given || isObject(given), `\`${name}\` must be an object whose keys are call ids.`);
  }
  const open = record.progress.open?.kind === "calls" ? record.progress.open : undefined;
  const uses = open ? toolUses(blocksOf(record.messages.at(-1))).filter(({ name }) => name !== plan.finishName) : [];

  /** The call's tool; and what became of the call, if it is past deciding. */
  function find(option: string, id: string): { name: string; past: Call | undefined } {
    const use = uses.find((use) => use.id === id);
    const edit = open?.approvals.findLast((decision) => decision.id === id)?.input;
    const begun = use && open?.started.includes(id) ? { ...use, ok: false as const, result: "" } : undefined;
    const past = record.calls.find((call) => call.id === id) ?? open?.answers.find((call) => call.id === id) ?? begun;
    const name = use?.name ?? past?.name;
    assert(
      name !== undefined,
      `\`${option}\` names ${id}, which is not an open call. Open: ${uses.map(({ id }) => id).join(", ") || "none"}.`,
    );
    return { name, past: past && edit !== undefined ? { ...past, input: edit, edited: true } : past };
  }

  const decisions = {
    approvals: [] as Decisions["approvals"][number][],
    results: [] as Decisions["results"][number][],
  };
  for (const [id, given] of Object.entries(approvals ?? {})) {
    const [{ name, past }, owner] = [find("approvals", id), `\`approvals["${id}"]\``];
    const decision = toDecision(id, given, owner);
    const tool = plan.tools.get(name);
    assert(
      !tool?.external || decision.approval !== true,
      `${owner}: ${name} is external, so it wants a result. Give one in \`results\`, or deny it.`,
    );
    if (past)
      assert(
        wasHonoured(decision, past),
        `${owner} comes too late: the call ${wasNotRun(past) ? "was answered as not run" : "has run"}.`,
      );
    else decisions.approvals.push(decision);
    if (past || decision.input === undefined) continue;
    const checked = await tool?.contract.check(tool.contract.wrap(decision.input), false);
    const faults = checked?.issues?.map(({ path, message }) => `${path}: ${message}`).join("\n");
    assert(checked && !faults, `${owner}: the edited input does not fit the schema of ${name}.\n${faults ?? ""}`);
  }
  for (const [id, given] of Object.entries(results ?? {})) {
    const [{ name, past }, owner] = [find("results", id), `\`results["${id}"]\``];
    assert(
      plan.tools.get(name)?.external,
      `${owner}: ${name} is not an external tool. Decide on it with \`approvals\`.`,
    );
    assert(
      !approvals || !Object.hasOwn(approvals, id),
      `${owner}: that call is in \`approvals\` too. Give it a result, or deny it.`,
    );
    assert(given !== undefined, `${owner} is undefined. Give the call's result.`);
    assert(!isError(given), `${owner} is an Error, and a result counts as a success. Deny the call with the reason.`);
    const result = asJson(owner, () => toStoredResult(given));
    const earlier = past && (open?.results?.findLast((entry) => entry.id === id) ?? (past.ok ? past : undefined));
    if (past)
      assert(earlier && deepEqual(earlier.result, result), `${owner} comes too late: the call has had another answer.`);
    else decisions.results.push({ id, result });
  }
  return decisions;
}

/** An edit is stored beside its approval, which format version 1 knows only as `true` or a denial. */
function toDecision(id: string, given: Approval, owner: string): Decisions["approvals"][number] {
  if (given === true) return { id, approval: true };
  const { deny, input } = isObject(given) ? (given as { deny?: unknown; input?: unknown }) : {};
  if (typeof deny === "string" && input === undefined) return { id, approval: { deny } };
  assert(
    input !== undefined && deny === undefined,
    `${owner} must be \`true\` or \`{ deny: reason }\`, or \`{ input }\` for an edit.`,
  );
  return { id, approval: true, input: asJson(owner, () => jsonClone(input)) };
}

function wasHonoured({ approval, input }: Decisions["approvals"][number], call: Call): boolean {
  if (approval !== true || wasNotRun(call)) return approval !== true && wasNotRun(call);
  return input === undefined ? !call.edited : deepEqual(input, call.input);
}

function asJson(owner: string, convert: () => unknown): unknown {
  try {
    return convert();
  } catch (cause) {
    throw new Misuse(`${owner} cannot be stored as JSON: ${messageOf(cause)}`, { cause });
  }
}
