import { CallbackError } from "../base/callback.js";
import { toRunError } from "../model/failure.js";
import { blocksOf, unansweredServerCalls } from "../record/content.js";
import { register } from "../record/results.js";
import type { Ending, Message, Open, Run } from "../record/run.js";
import { actOnCalls } from "./calls/calls.js";
import { isSummaryDue, possibleCuts, summaryRequest } from "./recovery/compaction.js";
import { concludeVote, type Recovery, recover } from "./recovery/recovery.js";
import { toResult } from "./result.js";
import { checkLimits } from "./session/limits.js";
import { modelOf } from "./session/models.js";
import { ChildStopped } from "./session/parent.js";
import { type Launch, openSession, type Session } from "./session/session.js";
import { traceRun } from "./session/tracing.js";
import { ask } from "./step/ask.js";
import type { Setback } from "./step/requests.js";
import { mainRequest, type RequestKind } from "./step/requests.js";
import { actOnText } from "./trust/payload.js";
import { holdVote, isWinner, type Winner } from "./trust/vote.js";

/** Takes a run, new or resumed, from its state to its result. Everything else in finial drives or observes this. */
export function runLoop(launch: Launch): Promise<Run> {
  const session = openSession(launch);
  const { plan, settings, state, halting, checkpointer } = session;
  return traceRun(session, async () => {
    await halting.untilHalted(() => loop(session)).catch((thrown) => state.end(endingOf(session, thrown)));
    await checkpointer.drain();
    const run = register(await toResult(session), plan);
    settings.parent?.onChildEnded(run);
    session.emit({ type: "stop", stop: run.stop, run });
    return run;
  });
}

/** Acts on the reply that is open, or else asks for the next. Whatever goes wrong is handed to `recover`. */
async function loop(session: Session): Promise<void> {
  const { state, settings, halting, checkpointer } = session;
  const { messages, turns, progress } = state.current;
  // The prompt is rendered inside the run, so that a deadline or an abort can end a slow one, and `resume` can repeat it.
  if (messages.length === 0)
    state.begin(await settings.renderPrompt(halting.signal), session.plan.verify !== undefined);
  // Until a follow-up is stored, a crash would leave only the answer to the message before it.
  if (progress.followUp !== undefined && turns.length === 0) await checkpointer.save();
  let recovery: Recovery = {};
  while (!state.ending) {
    halting.throwIfHalted();
    const outcome = await advance(session, recovery.request);
    if (halting.isSuspended) return state.end({ stop: "interrupted" });
    if (!outcome) recovery = {};
    else recovery = isWinner(outcome) ? concludeVote(session, outcome) : recover(session, outcome);
    if (recovery.needsCheckpoint) await checkpointer.save();
  }
}

/** @param chosen The request that a remedy has called for. */
function advance(session: Session, chosen: RequestKind | undefined): Setback | Promise<Setback | Winner | undefined> {
  const { open, vote } = session.state.current.progress;
  if (vote) return holdVote(session, vote);
  return open ? act(session, open) : step(session, chosen);
}

async function step(session: Session, chosen: RequestKind | undefined): Promise<Setback | undefined> {
  const { state, settings } = session;
  const limit = checkLimits(session);
  if (limit) return { ending: limit };
  // A held message joins only a run that will answer it. Otherwise it stays held, and gets a follow-up of its own.
  if (!state.current.progress.finalCall) {
    const inbox = settings.inbox && !awaitsServerTool(state.current.messages) ? settings.inbox : undefined;
    if (inbox) await inbox.refresh();
    state.throwIfEnded();
    state.addHeldMessages(inbox?.take());
  }
  return ask(session, chosen ?? (isSummaryDue(session) ? summaryRequest(possibleCuts(session)) : mainRequest(session)));
}

/** The API takes no new message while one of its own tools has yet to answer. */
function awaitsServerTool(messages: readonly Message[]): boolean {
  return unansweredServerCalls(blocksOf(messages.findLast(({ role }) => role === "assistant"))).size > 0;
}

function act(session: Session, open: Open): Setback | Promise<Setback | undefined> {
  switch (open.kind) {
    case "calls":
      return actOnCalls(session);
    case "text":
      return actOnText(session, open.text);
    case "stop": {
      // Only a run that was resumed from the checkpoint of an unusable reply comes here.
      const wasSummary = session.state.current.turns.at(-1)?.summary;
      return { ending: open.ending, request: wasSummary && summaryRequest(possibleCuts(session)) };
    }
  }
}

/** Three kinds of throw are endings: the loop's own after a halt, a child agent's stop, and a user's callback's. */
function endingOf(session: Session, thrown: unknown): Ending {
  if (session.state.ending) return session.state.ending;
  if (thrown instanceof ChildStopped) return thrown.ending;
  if (!(thrown instanceof CallbackError)) throw thrown;
  const { name, message, retryable } = toRunError(thrown.cause, thrown.retryable, modelOf(session).client);
  return { stop: "callback_error", error: { name, message: `${thrown.callback}: ${message}`, retryable } };
}
