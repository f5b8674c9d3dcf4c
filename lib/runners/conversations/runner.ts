// Runs a conversation while its lease is held: it starts a run or continues one, and stores its result.

import type { Definition } from "../../core/agent/definition.js";
import { prepareResume } from "../../core/agent/resume.js";
import { type Mode, prepareStart } from "../../core/agent/start.js";
import { storedInput, type Task } from "../../core/agent/task.js";
import type { AnyOptions } from "../../core/agent/types.js";
import { runLoop } from "../../core/loop/loop.js";
import { emitter } from "../../core/loop/session/events.js";
import { checkLimits } from "../../core/loop/session/limits.js";
import type { Launch } from "../../core/loop/session/session.js";
import { callStates } from "../../core/record/call-state.js";
import { type Checkpoint, hasAnswer, type Message, type Run } from "../../core/record/run.js";
import { SUPERSEDED } from "../../core/record/withdrawal.js";
import { ConversationDriver, type WorkerTies } from "./driver.js";
import { closingOf } from "./handover.js";
import type { LeasedConversation } from "./leased.js";
import type { Addition, Log } from "./log.js";
import { handoversIn, ownOptionsOf, toMessage } from "./messages.js";
import { isHandedOver } from "./next.js";
import { fateOf } from "./schedule.js";

/** After this many answers that a new message has made stale, the next stands. So a run ends however many more come. */
const MOST_STALE_ANSWERS = 3;

export interface RunnerMode extends Pick<Mode, "streaming"> {
  readonly worker?: WorkerTies;
  /** What the conversation begins with, if the caller still has it as it was before it was stored. */
  readonly task?: Task | undefined;
}

/** A result that has been paid for, and whose write has failed. */
export interface Unstored {
  readonly position: number;
  add(log: Log): Addition;
}

/** Each method resolves to the run as the loop has ended it. The caller sends the `stop` event, once that is stored. */
export class ConversationRunner {
  unstored: Unstored | undefined;
  readonly #options: AnyOptions;

  constructor(
    private readonly definition: Definition,
    private readonly conversation: LeasedConversation,
    { onEvent, ...options }: AnyOptions,
    private readonly mode: RunnerMode,
  ) {
    this.#options = { ...options, onEvent: onEvent && ((event) => event.type !== "stop" && onEvent(event)) };
  }

  /** Begins a run that reads all held messages. Any calls that are still open are answered as not approved. */
  async start(): Promise<Run> {
    const { log } = this.conversation;
    const driver = this.#driver(true);
    if (log.record) return this.#drive(this.#prepare(log.record, driver, driver.take()), driver);
    const task = this.mode.task ?? storedTask(this.definition, log);
    const launch = prepareStart(this.definition, task, this.#options, this.#loopMode(driver), driver.own);
    driver.joined++;
    await driver.save(launch.state.toCheckpoint());
    if (driver.failedWrite) throw driver.failedWrite.error;
    return this.#drive(launch, driver);
  }

  /** Held messages join the run, so that one answer covers them and what the run began with. */
  async resume(record: Checkpoint): Promise<Run> {
    const driver = this.#driver(false);
    return this.#drive(this.#withoutStaleAnswer(record, driver) ?? this.#prepare(record, driver), driver);
  }

  #driver(isNewRun: boolean): ConversationDriver {
    const driver = new ConversationDriver(this.conversation, this.mode.worker, isNewRun);
    driver.own = ownOptionsOf(this.conversation.log);
    return driver;
  }

  #loopMode(driver: ConversationDriver): Mode {
    return { streaming: this.mode.streaming, conversationId: this.conversation.id, inbox: driver, driver };
  }

  #prepare(stored: Checkpoint, driver: ConversationDriver, followUp?: Message[]): Launch {
    const record = { ...stored, progress: { ...stored.progress, own: driver.own } };
    return prepareResume(this.definition, record, { followUp }, this.#options, this.#loopMode(driver));
  }

  /** Undefined if no new message makes the record's answer stale, or if the limits would allow no other answer. */
  #withoutStaleAnswer(record: Checkpoint | undefined, driver: ConversationDriver): Launch | undefined {
    if (!record || driver.joinable().length === 0) return undefined;
    const launch = this.#prepare(record, driver);
    return launch.state.dropUnseenAnswer() && !checkLimits(launch) ? launch : undefined;
  }

  async #drive(first: Launch, driver: ConversationDriver): Promise<Run> {
    const { timeMs } = first.settings.limits;
    const startedAt = performance.now();
    driver.own = first.settings.own;
    let launch = first;
    for (let staleAnswers = 0; ; staleAnswers++) {
      const run = await this.#loop(launch, timeMs && Math.max(timeMs - (performance.now() - startedAt), 0));
      const again = await this.#conclude(run, driver, staleAnswers < MOST_STALE_ANSWERS);
      if (driver.failedWrite) throw driver.failedWrite.error;
      if (!again) return run;
      emitter(this.#options)({ type: "discarded", reason: SUPERSEDED });
      launch = again;
    }
  }

  async #loop(launch: Launch, timeMs: number | undefined): Promise<Run> {
    const { conversation } = this;
    const { settings, state } = launch;
    const handedOver = new AbortController();
    // A tool that is at work is left to end, since cutting it off would make its outcome unknown.
    const hasToolAtWork = (): boolean => callStates(state.snapshot()).some(({ status }) => status === "started");
    conversation.onRead = () => isHandedOver(conversation.log) && !hasToolAtWork() && handedOver.abort();
    const signals = [...settings.signals, conversation.lease.lost, handedOver.signal];
    return runLoop({ ...launch, settings: { ...settings, signals, limits: { ...settings.limits, timeMs } } });
  }

  /** Stores the run's end. If a new message has made its answer stale, this gives the run to go on with instead. */
  async #conclude(run: Run, driver: ConversationDriver, mayGoOn: boolean): Promise<Launch | undefined> {
    const { conversation, definition } = this;
    const hasReply = hasAnswer(run) || run.output !== undefined;
    for (;;) {
      const { log } = conversation;
      if (isHandedOver(log)) {
        // The last checkpoint has an answer that is not accepted yet, so that it can be taken back.
        const latest = hasReply ? undefined : { run, delivered: driver.joined - log.delivered };
        return void (await conversation.append((current) => closingOf(current, definition, latest)));
      }
      if (driver.isClosing && !this.#options.signal?.aborted) return undefined;
      const again = mayGoOn && hasReply && this.#withoutStaleAnswer(log.record, driver);
      if (again) return again;
      // After a failed checkpoint the result is still worth storing, since it may hold a decision or a tool's result.
      const add = driver.toAddition(run, fateOf(log, run, driver.isAccountFailure));
      this.unstored = driver.hasSpent ? { position: log.length, add } : undefined;
      const isStored = await conversation.appendUnlessChanged(log, add(log));
      this.unstored = undefined;
      if (isStored) return undefined;
    }
  }
}

/** The first message as a task. An `input` is rendered by the agent that it was sent to. Others are shown its JSON. */
function storedTask(definition: Definition, log: Log): Task {
  const [first = {}] = log.inbox;
  const { message, start } = first;
  const isOwnInput = start && definition.input && (handoversIn(log.inbox)[0]?.from ?? log.assignee) === log.assignee;
  const messages = isOwnInput ? [] : [...(start?.earlier ?? []), toMessage(first)];
  const { json, typedInput } = start ?? { json: typeof message === "string" ? message : undefined };
  const input = storedInput(definition, { input: json, messages, progress: { typedInput } });
  return { messages, json, typedInput, input };
}
