// What people do with a conversation: they assign it, and reply to its customer. Neither waits for a run.

import { userMessage } from "../../core/agent/task.js";
import type { Content } from "../../core/agent/types.js";
import { isBlank } from "../../core/base/text.js";
import { blocksOf } from "../../core/record/content.js";
import { asText } from "../../core/record/sendable.js";
import { belongsTo, type Delivery, deliveryOf } from "./deliveries.js";
import type { Desk } from "./desk.js";
import { isGivenUp, STRANDED_AFTER_MS } from "./failure.js";
import { checkBlock, digestOf, storeMessage, toStoredText } from "./inbox.js";
import { isWaiting, type Log, positionsOf, type Received, type StoredResult } from "./log.js";
import { assignmentsIn } from "./messages.js";
import { agentOf } from "./next.js";
import { fromStoreInTime, notFound } from "./store-calls.js";

export async function assign(desk: Desk, id: string, to: string, given: string | undefined): Promise<void> {
  const note = given === undefined || isBlank(given) ? undefined : given;
  // This is looked up at once, since `onResult` need not wait for the assignment.
  const delivery = deliveryOf(id);
  await desk.arrivals.run(id, async () => {
    // The store refuses the change if someone else has assigned the conversation since it was read.
    for (let isStored = false; !isStored; ) {
      const log = await desk.find(id);
      const received = toAssignment(log, to, note, delivery && belongsTo(delivery, log) ? delivery : undefined);
      if (!received) return;
      const change = { id, from: log.assignee, to, text: toStoredText(received) };
      isStored = await fromStoreInTime(id, () => desk.store.assign(change));
    }
    await desk.updateState(id);
  });
}

/** Undefined if there is nothing to change, as after a second click. */
function toAssignment(
  log: Log,
  to: string,
  note: string | undefined,
  delivery: Delivery | undefined,
): Received | undefined {
  // An `onResult` that is called again must not take the conversation from whoever has got it since.
  if (delivery?.isLate) return undefined;
  const { assignee: from, failure } = log;
  const revivedAt = isGivenUp(failure) ? log.length : undefined;
  // The new assignee waits for a former agent's result to be delivered, unless that agent has given up or is gone.
  const isStuck = ({ at = 0 }: StoredResult): boolean =>
    revivedAt !== undefined || (!delivery && Date.now() - (failure?.retryAt ?? at) >= STRANDED_AFTER_MS);
  const withdrawn = positionsOf(log.unreported.filter((result) => agentOf(log, result) !== to && isStuck(result)));
  const hasNewNote = note !== undefined && note !== assignmentsIn(log.inbox).at(-1)?.note;
  if (from === to && revivedAt === undefined && !hasNewNote && !withdrawn) return undefined;
  return { assignment: { from, to, note, revivedAt, during: delivery?.result.position }, withdrawn };
}

/** What `recordReply` takes. */
export interface Replying {
  /** What the colleague told the customer. Of content blocks, only the text is kept. */
  message: Content;
  /** Names the reply, such as by its email's id. The same key again adds nothing. */
  key?: string | undefined;
}

export async function recordReply(desk: Desk, id: string, { message, key }: Replying): Promise<{ duplicate: boolean }> {
  const blocks = blocksOf(userMessage(message, "`message`"));
  for (const block of blocks) checkBlock(block);
  // Replies have keys of their own, so that one may be named after the mail that it answers. No id holds a NUL.
  const digest = key === undefined ? undefined : await digestOf(`${id}\0reply`, key);
  // An agent's answer that is still to be sent could contradict this one. One that is being sent now is past stopping.
  const { unreported } = await desk.read(id);
  const isOvertaken = (result: StoredResult): boolean =>
    !isWaiting(result) && result.position !== deliveryOf(id)?.result.position;
  const received = { reply: asText(blocks), withdrawn: positionsOf(unreported.filter(isOvertaken)) };
  const { position } = await storeMessage(desk, id, { received, start: notFound(id), digest });
  await desk.updateState(id);
  return { duplicate: position === undefined };
}
