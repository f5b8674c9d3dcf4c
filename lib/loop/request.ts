import type Anthropic from "@anthropic-ai/sdk";
import type { Request } from "../model/client.js";
import { blocksOf, withBlocks } from "../record/content.js";
import type { Message, Progress } from "../record/run.js";
import type { Plan } from "./plan.js";
import { markAt, marksIn, type Prefix } from "./prefix.js";
import { transcriptMessage } from "./transcript.js";

const MAX_MARKS = 4;
/** How many blocks back from a mark the API looks for an earlier cache entry. */
const LOOKBACK = 20;

/** The history in the form in which it is sent, extended as it grows, and the cache marks that the user has set. */
export interface Outbox {
  messages: Message[];
  marks: Anthropic.CacheControlEphemeral[];
}

export function emptyOutbox({ plan, prefix }: Pick<Source, "plan" | "prefix">): Outbox {
  return { messages: [], marks: prefix.marks.concat(marksIn(plan.params)) };
}

interface Source {
  plan: Plan;
  prefix: Prefix;
  outbox: Outbox;
  state: { messages: readonly Message[]; progress: Progress };
}

export function buildRequest({ plan, prefix, outbox, state: { messages, progress } }: Source): Request {
  const { model, params, cache } = plan;
  const max_tokens = Math.min(plan.maxTokens * 2 ** progress.cutOffs, plan.maxTokensCeiling);
  const format = (plan.exit === "format" || progress.finalCall) && {
    output_config: { ...params.output_config, format: plan.format },
  };
  const marksConversation = cache && plan.hasTools && !params.cache_control;

  for (const message of messages.slice(outbox.messages.length)) {
    // Only a block can carry a mark, and a message must look the same with its mark and without.
    outbox.messages.push(marksConversation ? withBlocks(message, blocksOf(message)) : message);
    outbox.marks.push(...marksIn(message));
  }
  const theirs = outbox.marks;
  // The API wants hour-long marks before short ones.
  const marksPrefix =
    cache && prefix.marks.length === 0 && theirs.length < MAX_MARKS && !theirs.some(({ ttl }) => ttl === "1h");
  const head = marksPrefix ? prefix.marked : prefix.plain;

  if (progress.finalCall) {
    const { tool_choice, container, ...kept } = params;
    const conversation = [transcriptMessage(messages), ...progress.finalCall.attempts];
    return {
      model,
      max_tokens,
      ...kept,
      ...(head.system && { system: head.system }),
      messages: conversation,
      ...format,
    };
  }
  const room = marksConversation ? MAX_MARKS - theirs.length - Number(marksPrefix) : 0;
  return {
    model,
    max_tokens,
    ...params,
    ...head,
    messages: markEnd(outbox.messages, room),
    ...format,
    ...(progress.container && { container: withId(params.container, progress.container) }),
  };
}

/** Marks the last user message; and the one before it, if that is too far back for the API to find its cache entry. */
function markEnd(history: readonly Message[], room: number): Message[] {
  const messages = [...history];
  let blocksSinceMark = Infinity;
  for (let at = messages.length - 1, users = 0; at >= 0 && users < 2 && room > 0; at--) {
    const content = blocksOf(messages[at]);
    if (messages[at]?.role === "user") {
      users++;
      if (blocksSinceMark >= LOOKBACK && marksIn(content.at(-1) ?? {}).length === 0) {
        messages[at] = { role: "user", content: markAt(content, content.length - 1) };
        room--;
      }
      blocksSinceMark = 0;
    }
    blocksSinceMark += content.length;
  }
  return messages;
}

function withId(given: Request["container"], id: string): Request["container"] {
  return typeof given === "object" && given !== null ? { ...given, id } : id;
}
