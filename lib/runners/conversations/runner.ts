// Runs a conversation while its lease is held: it starts a run, continues one, or follows one up.

import type { Definition } from "../../core/agent/definition.js";
import { prepareResume, restore } from "../../core/agent/resume.js";
import { type Mode, prepareStart } from "../../core/agent/start.js";
import { storedInput, type Task } from "../../core/agent/task.js";
import type { AnyOptions, Content } from "../../core/agent/types.js";
import { runLoop } from "../../core/loop/loop.js";
import type { Driver } from "../../core/loop/session/driver.js";
import type { Launch } from "../../core/loop/session/session.js";
import { isFailure } from "../../core/model/provider.js";
import { isResult } from "../../core/record/results.js";
import type { Checkpoint, Message, OwnOptions, Run } from "../../core/record/run.js";
import type { LeasedConversation } from "./lease.js";
import { type Entry, heldIn, messagesOf, type Received, resultOf, type StoredResult, toAddition } from "./log.js";
import { isBlocked, isCutShort, nextFor, waitingRun } from "./schedule.js";

export interface RunnerMode extends Pick<Mode, "streaming"> {
  /** Once this aborts, no request or tool starts, and the run stays at its last checkpoint. */
  readonly closing?: AbortSignal;
  /** What the conversation begins with, if the caller still has it as it was before it was stored. */
  readonly task?: Task | undefined;
}

export class ConversationRunner {
  /** How many of all messages have joined the run in memory. The store learns of that with the next record. */
  #joined: number;
  #failedWrite: { error: unknown } | undefined;
  #isAccountFailure = false;
  #isSuspended = false;

  constructor(
    private readonly definition: Definition,
    private readonly conversation: LeasedConversation,
    private readonly options: AnyOptions,
    private readonly mode: RunnerMode,
  ) {
    this.#joined = conversation.log.delivered;
  }

  /** Takes the conversation to its next result, if it has anything to do. */
  async advance(): Promise<void> {
    const { log } = this.conversation;
    if (!log.record) return this.#begin();
    if (isCutShort(log) || isBlocked(log)) return this.resume(log.record);
    if (!waitingRun(log) && heldIn(log).length > 0) return this.followUp(log.record);
  }

  async #begin(): Promise<void> {
    const [first] = messagesOf(this.conversation.log);
    if (!first) return;
    const task = this.mode.task ?? (await storedTask(this.definition, first));
    const launch = prepareStart(this.definition, task, this.options, this.#loopMode(), this.#own());
    this.#joined++;
    await this.#save(launch.state.toCheckpoint());
    await this.#drive(launch);
  }

  /** Held messages join the run, so that one answer covers them and what the run began with. */
  async resume(record: Checkpoint): Promise<void> {
    const launch = await this.#prepare(record, undefined);
    if (heldIn(this.conversation.log).length > 0) launch.state.dropUnseenAnswer();
    await this.#drive(launch);
  }

  /** The first held message starts the run, and the others join that before its first request. */
  async followUp(record: Checkpoint): Promise<void> {
    const launch = await this.#prepare(record, heldIn(this.conversation.log)[0]?.message);
    this.#joined++;
    await this.#drive(launch);
  }

  #prepare(stored: Checkpoint, message: Content | undefined): Launch {
    const record = { ...stored, progress: { ...stored.progress, own: this.#own() } };
    return prepareResume(this.definition, record, [], { ...this.options, message }, this.#loopMode());
  }

  /** The options that a held message came with hold like the run's own, whoever runs it. */
  #own(): OwnOptions {
    const { log } = this.conversation;
    return heldIn(log).reduce((own, { caller }) => Object.assign(own, caller?.own), { ...log.record?.progress.own });
  }

  async #drive(launch: Launch): Promise<void> {
    const { conversation } = this;
    const signals = [...launch.settings.signals, conversation.lost];
    const run = await runLoop({ ...launch, settings: { ...launch.settings, signals } });
    if (this.#isSuspended && !this.options.signal?.aborted) return;
    // After a failed checkpoint the result is still worth storing, since it may hold a decision or a tool's result.
    await this.#save(run, nextFor(conversation.log, run, this.#isAccountFailure));
    if (this.#failedWrite) throw this.#failedWrite.error;
  }

  #save(record: Checkpoint | Run, next?: Entry["next"]): Promise<void> {
    const joined = this.#joined;
    return this.conversation.append((log) => toAddition(log, record, { delivered: joined - log.delivered, next }));
  }

  #loopMode(): Mode {
    const takeMessages = (): Message[] => {
      const held = messagesOf(this.conversation.log).slice(this.#joined);
      this.#joined += held.length;
      return held.map(({ message }) => toMessage(message));
    };
    return {
      streaming: this.mode.streaming,
      conversationId: this.conversation.id,
      isMail: true,
      takeMessages,
      driver: this.#driver(),
    };
  }

  #driver(): Driver {
    const mayContinue = (): boolean => {
      this.#isSuspended ||= this.mode.closing?.aborted === true;
      return !this.#isSuspended;
    };
    return {
      send: async (request) => {
        // A child agent belongs to a call that is running already, so it may go on while the worker closes.
        if (!request.parentCallId && !mayContinue()) return undefined;
        const outcome = await request.send();
        this.#isAccountFailure = isFailure(outcome) && outcome.kind === "account";
        return outcome;
      },
      mayStartCalls: mayContinue,
      save: async (checkpoint) => {
        await this.#save(checkpoint).catch((error) => {
          this.#failedWrite = { error };
        });
        return !this.#failedWrite;
      },
    };
  }
}

/** A result of this process has its payload as the schema gave it. One that was read must be parsed again. */
export async function typedRun(definition: Definition, result: StoredResult): Promise<Run> {
  return isResult(result.record) ? result.record : restore(definition, resultOf(result));
}

function toMessage(content: Content): Message {
  // The SDK's type wants a list that may be changed, though nothing changes it.
  return { role: "user", content } as Message;
}

async function storedTask(definition: Definition, { message, start }: Received & { message: Content }): Promise<Task> {
  const messages = start && definition.input ? [] : [...(start?.earlier ?? []), toMessage(message)];
  const { json, typedInput } = start ?? { json: typeof message === "string" ? message : undefined };
  return {
    messages,
    json,
    typedInput,
    input: storedInput(definition, { input: json, messages, progress: { typedInput } }),
  };
}
