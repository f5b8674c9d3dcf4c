// A vote: the request that gave the payload is sent again, and the answers are counted.

import { invokeCallback } from "../../base/callback.js";
import { canonicalJson, deepCopy, deepEqual } from "../../base/json.js";
import { allWhenSettled } from "../../base/waiting.js";
import { asSent, toolUses } from "../../record/content.js";
import type { Ending, Message, OpenVote } from "../../record/run.js";
import { toStoredResult } from "../../record/tool-result.js";
import { checkBudgets } from "../session/limits.js";
import type { Session } from "../session/session.js";
import { ask } from "../step/ask.js";
import { NOT_RECEIVED } from "../step/classify.js";
import type { Setback } from "../step/requests.js";
import { mainRequest, type RequestKind } from "../step/requests.js";
import {
  ALL_CHECKS,
  type Attempt,
  attemptInCall,
  attemptInText,
  checkPayload,
  SAMPLE_CHECKS,
  takesTextAsPayload,
  withPayload,
} from "./payload.js";

/** The outcome of a vote. */
export interface Winner {
  readonly ending: Ending;
  /** The turn of the sample that has won, unless the first payload has. */
  readonly turn: number | undefined;
}

export function isWinner(outcome: Setback | Winner): outcome is Winner {
  return outcome.ending.stop === "finish";
}

/** A valid answer in a vote. The payload that began the vote is one too, and has no `sample`. */
interface Ballot {
  readonly ending: Ending;
  readonly sample?: { readonly turn: number; readonly attempt: Attempt };
}

interface Tally {
  readonly value: unknown;
  /** In the order in which they were asked for. */
  readonly ballots: Ballot[];
}

/** @param number Counts the samples from 1. The first payload is number 0. */
function sampleRequest(session: Session, vote: OpenVote, number: number): RequestKind {
  const original = mainRequest(session);
  return {
    prompt(session) {
      const prompt = original.prompt(session);
      // With a fixed seed, every sample would repeat the first.
      const { seed, random_seed, ...params } = Object(prompt.params);
      // The model is the one that gave the first payload, also if the run was resumed under another.
      return { ...prompt, params, model: session.state.current.model };
    },
    read(reply, prompt) {
      const classified = original.read(reply, prompt);
      // A sample that is refused or cut off is not asked for again. It counts for no answer, and the vote goes on.
      return classified.kind === "unusable" && !reply.failure ? { ...classified, ending: undefined } : classified;
    },
    record({ state }, turn, { content }, classified) {
      const finalCall = state.current.progress.finalCall && true;
      const text = classified.kind === "text" && takesTextAsPayload(session) ? classified.text : undefined;
      // A sample that never arrived whole is asked for again on `resume`.
      const isReceived = !NOT_RECEIVED.includes(turn.reason ?? "");
      state.addSample({ ...turn, discarded: content, text, finalCall, sample: true }, isReceived ? number : undefined);
    },
    events: "none",
    sampleStep: vote.turn + number,
  };
}

/** Takes the vote one stage on: it asks for the samples that are missing or, if none is, counts them. */
export function holdVote(session: Session, vote: OpenVote): Promise<Setback | Winner | undefined> {
  return missingSamples(session, vote).length > 0 ? collectSamples(session, vote) : countVotes(session, vote);
}

/** The samples go out together. Resolves to a setback if one of them fails. */
async function collectSamples(session: Session, vote: OpenVote): Promise<Setback | undefined> {
  const limit = checkBudgets(session);
  if (limit) return { ending: limit };
  // The first payload has passed `verify`, and a crash must not make the run pay for that again.
  if (vote.received.length === 0) await session.checkpointer.save();
  const asked = missingSamples(session, vote).map((number) => ask(session, sampleRequest(session, vote, number)));
  // Every sample is paid for, so all are awaited before a failure of one ends the run.
  return (await allWhenSettled(asked)).find(Boolean);
}

function missingSamples({ plan }: Session, { received }: OpenVote): number[] {
  const numbers = Array.from({ length: (plan.vote?.samples ?? 1) - 1 }, (_, at) => at + 1);
  const present = new Set(received);
  return numbers.filter((number) => !present.has(number));
}

async function countVotes(session: Session, vote: OpenVote): Promise<Winner | undefined> {
  session.state.sortSamples(vote);
  const tallies = await tally(session, await ballotsOf(session, vote));
  const votes = tallies.map(({ value, ballots }) => ({ value, count: ballots.length }));
  for (const { ballots } of tallies) {
    const winner = await firstVerified(session, vote, ballots);
    if (!winner) continue;
    const confidence = ballots.length / (vote.received.length + 1);
    // An agent may have stopped voting since this run was stored.
    return { ending: { ...winner.ending, ...(session.plan.vote && { confidence, votes }) }, turn: winner.sample?.turn };
  }
  // Only a change of the schema since the first payload leads here. The answer is taken back, and asked for anew.
  session.state.withdrawAnswer(session.state.closeVote(undefined), "invalid_finish");
  return undefined;
}

async function ballotsOf(session: Session, vote: OpenVote): Promise<Ballot[]> {
  const { plan, state } = session;
  const first = await withPayload(plan, vote.first);
  const ballots: Ballot[] = first ? [{ ending: first }] : [];
  const { length } = state.current.turns;
  for (let turn = length - vote.received.length; turn < length; turn++) {
    const attempt = await attemptOf(session, turn);
    const result = attempt && (await checkPayload(session, attempt, SAMPLE_CHECKS));
    if (attempt && result && !result.rejected) {
      ballots.push({ ending: result.ending, sample: { turn, attempt } });
      const repairs = result.repairs.length > 0 ? result.repairs : undefined;
      state.annotateTurn({ decision: "finish", repairs }, turn);
    } else state.annotateTurn(result ? { decision: "reject", rejected: result.rejected } : { decision: "stop" }, turn);
  }
  return ballots;
}

/** A sample's result. There is none if it broke off, ended in prose, called another tool, or finished in two ways. */
function attemptOf(session: Session, index: number): Promise<Attempt> | undefined {
  const { finish, finishName, repair } = session.plan;
  const { reason, text, discarded = [] } = session.state.current.turns[index] ?? {};
  if (!finish || reason !== undefined) return undefined;
  if (text !== undefined) return attemptInText(finish, text, repair);
  const uses = toolUses(discarded).map(asSent);
  const [first] = uses;
  const isOneFinish = first && uses.every(({ name, input }) => name === finishName && deepEqual(input, first.input));
  return isOneFinish ? attemptInCall(finish, first.input, repair) : undefined;
}

/** Groups the ballots by their value, largest group first. The sort is stable, so a tie goes to the earlier one. */
async function tally({ plan }: Session, ballots: readonly Ballot[]): Promise<Tally[]> {
  const tallies = new Map<string, Tally>();
  for (const ballot of ballots) {
    const value = await invokeCallback("vote.by", async () =>
      toStoredResult(await plan.vote?.by(deepCopy(ballot.ending.payload))),
    );
    const key = canonicalJson(plan.vote?.comparable(value));
    const group = tallies.get(key) ?? { value, ballots: [] };
    tallies.set(key, group);
    group.ballots.push(ballot);
  }
  return [...tallies.values()].sort((a, b) => b.ballots.length - a.ballots.length);
}

/** The first of these ballots that passes `verify`. The first payload has passed it already. */
async function firstVerified(
  session: Session,
  vote: OpenVote,
  ballots: readonly Ballot[],
): Promise<Ballot | undefined> {
  const { messages, turns } = session.state.current;
  const tried = new Set<string>();
  for (const ballot of ballots) {
    if (!ballot.sample) return ballot;
    const key = canonicalJson(ballot.ending.payloadInput);
    if (tried.has(key)) continue;
    tried.add(key);
    const { discarded = [], finalCall } = turns[ballot.sample.turn] ?? {};
    const reply: Message[] = finalCall ? [] : [{ role: "assistant", content: [...discarded] }];
    const result = await checkPayload(session, ballot.sample.attempt, ALL_CHECKS, [
      ...messages.slice(0, vote.messages),
      ...reply,
    ]);
    if (!result.rejected) return { ...ballot, ending: result.ending };
  }
  return undefined;
}
