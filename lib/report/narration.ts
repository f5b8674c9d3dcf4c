// A run, turn by turn, for the terminal and for the page.

import { blocksOf } from "../record/content.js";
import { type Block, hasPayload, type Message, type Run, type Turn } from "../record/run.js";

export interface Remark {
  readonly label: string;
  readonly text: string;
  readonly tone?: "rejected" | "failed" | "quiet" | "good";
}

interface Chapter {
  readonly heading: string;
  readonly remarks: Remark[];
}

export function narrate(run: Run): Chapter[] {
  const { messages, turns } = run;
  const callIds = new Set(run.calls.map(({ id }) => id));
  const retell = (told: readonly Message[]): Remark[] =>
    told.flatMap((message) => blocksOf(message).flatMap((block) => remarkOn(block, message.role, callIds)));

  // A turn owns its reply, and what follows that up to the next reply.
  const starts = turns.flatMap(({ message }) => message ?? []);
  const chapters: Chapter[] = [{ heading: "Input", remarks: retell(messages.slice(0, starts[0])) }];
  let next = 0;
  for (const [at, turn] of turns.entries()) {
    const own = turn.message === undefined ? [] : messages.slice(turn.message, starts[++next]);
    chapters.push({
      heading: `Step ${at + 1}${turn.finalCall ? ", the final call" : ""}`,
      remarks: [...retell(own), ...verdictOn(turn)],
    });
  }
  return [...chapters, { heading: `Stop: ${run.stop}`, remarks: endingOf(run) }];
}

function remarkOn(block: Block, role: string, callIds: Set<string>): Remark | [] {
  switch (block.type) {
    case "text":
      return { label: role === "assistant" ? "model" : role, text: block.text };
    case "thinking":
      return block.thinking ? { label: "thinking", text: block.thinking, tone: "quiet" } : [];
    case "tool_use":
    case "server_tool_use":
      return { label: "call", text: `${block.name} ${JSON.stringify(block.input)}` };
    case "tool_result": {
      // The finish tool's answers are left to the turn's verdict.
      if (!callIds.has(block.tool_use_id)) return [];
      const { content = "" } = block;
      const text =
        typeof content === "string"
          ? content
          : content.map((part) => ("text" in part ? part.text : `(${part.type})`)).join("\n");
      return block.is_error ? { label: "failed", text, tone: "failed" } : { label: "result", text };
    }
    default:
      return { label: role === "assistant" ? "model" : role, text: `(${block.type})`, tone: "quiet" };
  }
}

function verdictOn(turn: Turn): Remark[] {
  const { discarded, rejected, repairs = [], decision, reason, finalCall, message } = turn;
  const remarks: Remark[] = repairs.map(({ path, slip }) => ({
    label: "repaired",
    text: `${path || "the result"}: ${slip}`,
    tone: "quiet",
  }));
  if (discarded) {
    const content = discarded.flatMap((block) => remarkOn(block, "assistant", new Set())).map(({ text }) => text);
    remarks.push({ label: "discarded", text: [`(${reason})`, ...content].join(" "), tone: "failed" });
  } else if (message === undefined && !finalCall)
    remarks.push({ label: "model", text: "(said nothing)", tone: "quiet" });
  if (decision === "defer")
    remarks.push({ label: "deferred", text: "The finish came beside other calls.", tone: "quiet" });
  if (rejected && finalCall) remarks.push({ label: "model", text: JSON.stringify(rejected.input) });
  if (rejected) {
    const text = rejected.issues.map(({ path, message }) => (path ? `${path}: ${message}` : message)).join("\n");
    remarks.push({ label: "rejected", text, tone: "rejected" });
  }
  return remarks;
}

function endingOf(run: Run): Remark[] {
  const { error, pending = [], stopDetails } = run;
  const remarks: Remark[] = pending.map(({ name, input }) => ({
    label: "pending",
    text: `${name} ${JSON.stringify(input)}`,
  }));
  if (hasPayload(run))
    remarks.push({ label: "payload", text: JSON.stringify(run.payload) ?? "undefined", tone: "good" });
  if (stopDetails) remarks.push({ label: "details", text: JSON.stringify(stopDetails) });
  if (error) remarks.push({ label: "error", text: `${error.name}: ${error.message}`, tone: "failed" });
  return remarks;
}
