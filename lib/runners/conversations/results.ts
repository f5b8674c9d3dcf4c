// Stored results as users get them: one at a time with its payload's type, or all as the lines of a results file.

import type { Definition } from "../../core/agent/definition.js";
import { restore } from "../../core/agent/resume.js";
import type { Content } from "../../core/agent/types.js";
import { deepFreeze } from "../../core/base/json.js";
import { messageOf } from "../../core/base/text.js";
import { blocksOf } from "../../core/record/content.js";
import { isResult } from "../../core/record/results.js";
import type { Block, Run } from "../../core/record/run.js";
import { listAll } from "./listing.js";
import { type Log, latestResults, readLog, resultOf, type StoredResult } from "./log.js";
import { messagesOf } from "./messages.js";
import type { ConversationStore } from "./store.js";
import { fromStore } from "./store-calls.js";

/** The store narrows the search by its own clock, which may differ from the clocks that have dated the results. */
const CLOCK_MARGIN_MS = 3_600_000;

/** A run of a conversation, in the form of a line of a results file. */
export type ConversationLine = {
  /** The conversation's id, `#`, and the run's number in it. */
  readonly id: string;
  readonly attempt: number;
  /** `message` is what the customer wrote, and the run has answered. Several messages are joined. */
  readonly row: { readonly conversation: string; readonly message: Content };
  /** Its payload is the JSON that was stored, whatever the agent's schema is now. */
  readonly run: Run;
};

/** A result of this process has its payload as the schema gave it. One that was read must be parsed again. */
export async function typedRun(definition: Definition, result: StoredResult): Promise<Run> {
  return isResult(result.record) ? result.record : restore(definition, resultOf(result));
}

/** A payload that the schema does not take must neither pass for an answer, nor keep anyone from the conversation. */
export function typedOrFailed(definition: Definition, result: StoredResult): Promise<Run> {
  return typedRun(definition, result).catch((thrown) => {
    const { payload, payloadInput, output, ...run } = resultOf(result);
    const error = { name: "agent_changed", message: messageOf(thrown), retryable: false };
    return deepFreeze({ ...run, stop: "callback_error", error });
  });
}

/**
 * Each conversation is read twice. The first pass puts the runs in order. In the second, a conversation is in memory
 * only from its first run to its last.
 */
export async function* resultLines(
  store: ConversationStore,
  { id: only, since }: { id: string | undefined; since: Date | undefined },
): AsyncGenerator<ConversationLine> {
  const runsOf = async (id: string): Promise<StoredRun[]> =>
    runsIn(readLog(id, await fromStore(id, () => store.read(id))));
  const places: { id: string; index: number; startedAt: number }[] = [];
  const changed = listAll(store, { since: since && new Date(since.getTime() - CLOCK_MARGIN_MS) });
  for await (const { id } of only === undefined ? changed : [{ id: only }]) {
    for (const [index, { result }] of (await runsOf(id)).entries()) {
      const startedAt = Date.parse(Object(result.stored).startedAt);
      if (!since || (result.at ?? startedAt) >= since.getTime()) places.push({ id, index, startedAt });
    }
  }
  places.sort((a, b) => a.startedAt - b.startedAt);

  const lastPlaces = new Map(places.map((place) => [place.id, place]));
  const inMemory = new Map<string, StoredRun[]>();
  for (const place of places) {
    const { id, index } = place;
    const runs = inMemory.get(id) ?? (await runsOf(id));
    if (place === lastPlaces.get(id)) inMemory.delete(id);
    else inMemory.set(id, runs);
    // The conversation may have been deleted in between.
    const { result, messages } = runs[index] ?? {};
    if (!result || !messages) continue;
    const row = { conversation: id, message: joined(messages) };
    yield deepFreeze({ id: `${id}#${index + 1}`, attempt: 1, row, run: resultOf(result) });
  }
}

interface StoredRun {
  readonly result: StoredResult;
  readonly messages: readonly Content[];
}

function runsIn(log: Log): StoredRun[] {
  // An `input` is stored as it came, and the run has it as its prompt rendered it.
  const written = messagesOf(log).map(
    ({ message, start }) => (start && log.record?.messages[start.earlier.length]?.content) ?? message,
  );
  let answered: Content[] = [];
  return latestResults(log).map((result, at, all) => {
    const read = written.slice(all[at - 1]?.delivered ?? 0, result.delivered).filter((each) => each !== undefined);
    // An agent that was handed the conversation answers what the one before it has read.
    if (read.length > 0) answered = read;
    return { result, messages: answered };
  });
}

function joined(messages: readonly Content[]): Content {
  if (messages.every((message) => typeof message === "string")) return messages.join("\n\n");
  return messages.flatMap((content) => blocksOf({ role: "user", content: content as string | Block[] }));
}
