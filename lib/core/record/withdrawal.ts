// Takes an accepted answer out of a conversation, and puts it back. A vote does that when another sample wins, or when
// its confidence is so low that a fallback takes over. So does a conversation that has moved on while the answer was
// being written. The reply stays in the record, as its turn's `discarded`.

import { withoutUndefined } from "../base/json.js";
import { blocksOf, textsOf, toolUses } from "./content.js";
import type { Checkpoint, Turn, Withdrawn } from "./run.js";

export const OUTVOTED = "outvoted";
export const LOW_CONFIDENCE = "low_confidence";
export const SUPERSEDED = "superseded";

export type History = Pick<Checkpoint, "messages" | "turns" | "calls">;

/** Where an answer stands. One that the final call gave is not in `messages`, and `at` is then their length. */
export type Place = Pick<Withdrawn, "at" | "turn">;

export function withoutAnswer(history: History, { at, turn }: Place, reason: string): History {
  const cut = cutAt(history, at);
  const { text, discarded = blocksOf({ role: "assistant", content: text ?? "" }) } = cut.turns[turn] ?? {};
  return { ...cut, turns: changeTurn(cut.turns, turn, { discarded, text: undefined, reason }) };
}

/** The withdrawn answer takes the place of the messages after it. Their calls stay, since a person may have denied one. */
export function withAnswerRestored(history: History, { at, turn, messages, calls, finalCall }: Withdrawn): History {
  const cut = cutAt(history, at);
  const home = finalCall ? { text: textsOf(cut.turns[turn]?.discarded ?? []).join("") } : { message: at };
  return {
    messages: [...cut.messages, ...messages],
    turns: changeTurn(cut.turns, turn, { ...home, discarded: undefined, reason: undefined }),
    calls: [...history.calls, ...calls],
  };
}

/** Removes the messages from this index on, and their calls. */
function cutAt({ messages, turns, calls }: History, at: number): History {
  const ids = new Set(toolUses(messages.slice(at).flatMap(blocksOf)).map(({ id }) => id));
  return {
    messages: messages.slice(0, at),
    turns: turns.map((turn) => {
      const { message = -1, ...rest } = turn;
      return message < at ? turn : { ...rest, discarded: blocksOf(messages[message]) };
    }),
    calls: calls.filter(({ id }) => !ids.has(id)),
  };
}

function changeTurn(turns: readonly Turn[], index: number, change: Partial<Turn>): Turn[] {
  return turns.map((turn, at) => (at === index ? withoutUndefined({ ...turn, ...change }) : turn));
}
