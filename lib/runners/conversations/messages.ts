// Reads a conversation's inbox: what customers have written, what colleagues have replied, and its assignments.

import type { Content } from "../../core/agent/types.js";
import { colleagues } from "../../core/base/wording.js";
import type { Message, OwnOptions } from "../../core/record/run.js";
import type { Assignment, Log, Received } from "./log.js";

/** All that the model is to read, in the order in which it joins the conversation. `delivered` counts these. */
export function messagesOf({ inbox }: Pick<Log, "inbox">): Received[] {
  return inbox.filter(({ message, reply, assignment }) => (message ?? reply ?? assignment) !== undefined);
}

/** The messages that have not joined the conversation yet. */
export function heldIn(log: Log): Received[] {
  return messagesOf(log).slice(log.delivered);
}

export function hasKey({ inbox }: Log, key: string | undefined): boolean {
  return key !== undefined && inbox.some((received) => received.key === key);
}

export function assignmentsIn(messages: readonly Received[]): Assignment[] {
  return messages.flatMap(({ assignment }) => assignment ?? []);
}

/** A handover is an assignment to another name. */
export function handoversIn(messages: readonly Received[]): Assignment[] {
  return assignmentsIn(messages).filter(({ from, to }) => from !== to);
}

export function toMessage({ message, reply = "", assignment, withdrawn }: Received): Message {
  // The SDK's type wants a list that may be changed, though nothing changes it.
  if (message !== undefined) return { role: "user", content: message } as Message;
  const { from = "", to = "", note } = assignment ?? {};
  const text = assignment ? colleagues.handover(from, to, note) : colleagues.reply(reply);
  return { role: "assistant", content: withdrawn ? text + colleagues.withdrawn : text };
}

/** What a person is shown of all that the model has yet to read. A follow-up may keep some of that in its record. */
export function unreadIn(log: Log): Content[] {
  const worthShowing = heldIn(log).filter(({ assignment }) => !assignment || assignment.note);
  return [...(log.record?.progress.held ?? []), ...worthShowing.map(toMessage)].map(({ content }) => content);
}

/**
 * The options that the next run must keep: those of the run before, and of each held message. Another agent keeps only
 * the need for a client, since that decides who gets to see the transcript.
 */
export function ownOptionsOf(log: Log): OwnOptions {
  let own = log.record?.progress.own ?? {};
  for (const held of heldIn(log))
    own = handoversIn([held]).length > 0 ? { client: own.client } : { ...own, ...held.caller?.own };
  return own;
}
