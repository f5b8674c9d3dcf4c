// A run, turn by turn, for the terminal and for the page.

import { blocksOf } from "../record/content.js";
import { type Block, hasPayload, type Message, type Run, type Turn } from "../record/run.js";

export interface TranscriptLine {
  readonly label: string;
  readonly text: string;
  readonly tone?: "rejected" | "failed" | "quiet" | "good";
}

interface TranscriptSection {
  readonly heading: string;
  readonly lines: TranscriptLine[];
}

export function toTranscript(run: Run): TranscriptSection[] {
  const { messages, turns } = run;
  const callIds = new Set(run.calls.map(({ id }) => id));
  const describeMessages = (some: readonly Message[]): TranscriptLine[] =>
    some.flatMap((message) => blocksOf(message).flatMap((block) => describeBlock(block, message.role, callIds)));

  // A turn's section holds its reply and the messages that follow it, up to the next reply.
  const starts = turns.flatMap(({ message }) => message ?? []);
  const sections: TranscriptSection[] = [{ heading: "Input", lines: describeMessages(messages.slice(0, starts[0])) }];
  let next = 0;
  for (const [at, turn] of turns.entries()) {
    const own = turn.message === undefined ? [] : messages.slice(turn.message, starts[++next]);
    sections.push({
      heading: `Step ${at + 1}${turn.finalCall ? ", the final call" : ""}`,
      lines: [...describeMessages(own), ...describeDecision(turn)],
    });
  }
  return [...sections, { heading: `Stop: ${run.stop}`, lines: describeEnding(run) }];
}

function describeBlock(block: Block, role: string, callIds: Set<string>): TranscriptLine | [] {
  switch (block.type) {
    case "text":
      return { label: role === "assistant" ? "model" : role, text: block.text };
    case "thinking":
      return block.thinking ? { label: "thinking", text: block.thinking, tone: "quiet" } : [];
    case "tool_use":
    case "server_tool_use":
      return { label: "call", text: `${block.name} ${JSON.stringify(block.input)}` };
    case "tool_result": {
      // The finish tool's answers are shown by `describeDecision`.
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

function describeDecision(turn: Turn): TranscriptLine[] {
  const { discarded, rejected, repairs = [], decision, reason, finalCall, message } = turn;
  const lines: TranscriptLine[] = repairs.map(({ path, slip }) => ({
    label: "repaired",
    text: `${path || "the result"}: ${slip}`,
    tone: "quiet",
  }));
  if (discarded) {
    const content = discarded.flatMap((block) => describeBlock(block, "assistant", new Set())).map(({ text }) => text);
    lines.push({ label: "discarded", text: [`(${reason})`, ...content].join(" "), tone: "failed" });
  } else if (message === undefined && !finalCall) lines.push({ label: "model", text: "(said nothing)", tone: "quiet" });
  if (decision === "defer")
    lines.push({ label: "deferred", text: "The finish came beside other calls.", tone: "quiet" });
  if (rejected && finalCall) lines.push({ label: "model", text: JSON.stringify(rejected.input) });
  if (rejected) {
    const text = rejected.issues.map(({ path, message }) => (path ? `${path}: ${message}` : message)).join("\n");
    lines.push({ label: "rejected", text, tone: "rejected" });
  }
  return lines;
}

function describeEnding(run: Run): TranscriptLine[] {
  const { error, pending = [], stopDetails } = run;
  const lines: TranscriptLine[] = pending.map(({ name, input }) => ({
    label: "pending",
    text: `${name} ${JSON.stringify(input)}`,
  }));
  if (hasPayload(run)) lines.push({ label: "payload", text: JSON.stringify(run.payload) ?? "undefined", tone: "good" });
  if (stopDetails) lines.push({ label: "details", text: JSON.stringify(stopDetails) });
  if (error) lines.push({ label: "error", text: `${error.name}: ${error.message}`, tone: "failed" });
  return lines;
}
