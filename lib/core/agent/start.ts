// From a caller's options to a run's settings and its start.

import { wellFormed } from "../base/json.js";
import { checkOptions } from "../base/options.js";
import { newState } from "../loop/continuation.js";
import { runLoop } from "../loop/loop.js";
import { childDriver } from "../loop/session/driver.js";
import { linkOf, withAncestors } from "../loop/session/parent.js";
import type { Launch, Settings } from "../loop/session/session.js";
import type { OwnOptions, Run } from "../record/run.js";
import { clientFor } from "./client.js";
import { assertContext, type Definition, mergeLimits } from "./definition.js";
import { checkMessages, withFilesThatFit } from "./input.js";
import { assertPrices } from "./models.js";
import { RUN_OPTIONS } from "./options.js";
import { budgetsOf, ownOptions } from "./own-options.js";
import { RENDERED, renderPrompt, type Task, userMessage } from "./task.js";
import type { AnyOptions } from "./types.js";

/** What `stream` and the drivers add to a run, and users cannot. */
export type Mode = Pick<Settings, "streaming" | "driver" | "conversationId" | "inbox">;

export function start(definition: Definition, task: Task, options: AnyOptions, mode: Mode = {}): Promise<Run> {
  checkOptions("A run", options, RUN_OPTIONS);
  return runLoop(prepareStart(definition, task, options, mode));
}

export function prepareStart(
  definition: Definition,
  task: Task,
  options: AnyOptions,
  mode: Mode,
  stored?: OwnOptions,
): Launch {
  const { plan } = definition;
  const { messages, json: input } = task;
  const typedInput = plan.verify || messages.length === 0 ? task.typedInput : undefined;
  const settings = toSettings(definition, options, mode, task.input, stored);
  const inputMessages = !definition.input && input === undefined ? messages.length : undefined;
  const needsContext = (definition.systemReadsContext && options.context !== undefined) || undefined;
  return {
    plan,
    settings,
    state: newState(plan, settings, options, { messages, input, typedInput, inputMessages, needsContext }),
  };
}

export function toSettings(
  definition: Definition,
  options: AnyOptions,
  mode: Mode,
  input: Task["input"] = async () => undefined,
  stored?: OwnOptions,
): Settings {
  const { signal, context, system, onEvent, onCheckpoint } = options;
  assertContext(definition, context);
  const own = ownOptions(definition, options, stored);
  const { model } = own;
  const parent = linkOf(options.parent);
  const ancestors = parent ? withAncestors(parent.session) : [];
  for (const above of ancestors)
    assertPrices(definition, "The parent's `limits.costUsd`", above.settings.limits.costUsd, model);
  const limits = mergeLimits(definition.limits, { ...options.limits, ...budgetsOf(own) });
  assertPrices(definition, "`limits.costUsd`", limits.costUsd, model);
  const client = clientFor(definition, options.client ?? undefined, parent);
  return {
    models: definition.models.forRun(client, model),
    system: wellFormed(system) ?? definition.system(context),
    limits,
    own,
    input,
    async renderPrompt(signal) {
      const content = await renderPrompt(definition, input, { context, signal });
      const message = userMessage(mode.inbox ? withFilesThatFit(definition, content) : content, RENDERED);
      if (!mode.inbox) checkMessages(definition, [message], model);
      return message;
    },
    context,
    streaming: mode.streaming,
    signals: [signal, options.parent?.signal].filter((given) => given !== undefined && given !== null),
    parent,
    driver: mode.driver ?? (parent?.session.settings.driver && childDriver(parent.session.settings.driver)),
    conversationId: mode.conversationId ?? parent?.session.settings.conversationId,
    inbox: mode.inbox,
    events: options.events,
    onEvent,
    onCheckpoint,
  };
}
