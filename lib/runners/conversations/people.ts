// What people do with a conversation: they assign it, and reply to its customer. Neither waits for a run.

import { userMessage } from "../../core/agent/task.js";
import type { Content } from "../../core/agent/types.js";
import { isBlank } from "../../core/base/text.js";
import { withTimeout } from "../../core/base/waiting.js";
import { blocksOf } from "../../core/record/content.js";
import { asText } from "../../core/record/sendable.js";
import type { Desk } from "./desk.js";
import { isGivenUp } from "./failure.js";
import { digestOf, storeMessage, toStoredText } from "./inbox.js";
import { assignmentsIn } from "./messages.js";
import { fromStore, notFound, STORE_TIMEOUT_MS } from "./store-calls.js";

export async function assign(desk: Desk, id: string, to: string, given: string | undefined): Promise<void> {
  const note = given === undefined || isBlank(given) ? undefined : given;
  // The store refuses the change if someone else has assigned the conversation since it was read.
  for (let isStored = false; !isStored; ) {
    const { assignee: from, failure, inbox, length } = await desk.find(id);
    const revivedAt = isGivenUp(failure) ? length : undefined;
    const hasNewNote = note !== undefined && note !== assignmentsIn(inbox).at(-1)?.note;
    // A second click, or an `onResult` that is called again, changes nothing.
    if (from === to && revivedAt === undefined && !hasNewNote) return;
    const text = toStoredText({ assignment: { from, to, note, revivedAt } });
    isStored = await fromStore(id, () => withTimeout(STORE_TIMEOUT_MS, desk.store.assign({ id, from, to, text })));
  }
  await desk.updateState(id);
}

/** What `recordReply` takes. */
export interface Replying {
  /** What the colleague told the customer. Of content blocks, only the text is kept. */
  message: Content;
  /** Names the reply, such as by its email's id. The same key again adds nothing. */
  key?: string | undefined;
}

export async function recordReply(desk: Desk, id: string, { message, key }: Replying): Promise<{ duplicate: boolean }> {
  const reply = asText(blocksOf(userMessage(message, "`message`")));
  // Replies have keys of their own, so that one may be named after the mail that it answers. No id holds a NUL.
  const digest = key === undefined ? undefined : await digestOf(`${id}\0reply`, key);
  const { position } = await storeMessage(desk, id, { received: { reply }, start: notFound(id), digest });
  await desk.updateState(id);
  return { duplicate: position === undefined };
}
