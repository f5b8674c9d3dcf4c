// The models that a run may ask: its own, and then the agent's fallbacks.

import { wellFormed } from "../base/json.js";
import { assert, withErrorPrefix } from "../base/misuse.js";
import type { Model, Plan } from "../loop/session/plan.js";
import { type Client, REPLAYS } from "../model/client.js";
import { priceOf } from "../model/prices.js";
import { apiOf, providerOf } from "../model/providers.js";
import type { Declare } from "./declare.js";
import { fallbacksOf } from "./options.js";
import type { AgentOptions } from "./types.js";

export interface Models {
  /** The agent's own model first. */
  readonly names: readonly [string, ...string[]];
  /** The tools as the agent's own model is told of them. */
  readonly tools: Model["tools"];
  /** Throws if an API cannot carry what the agent needs. `name` stands in for the agent's own model. */
  forRun(client: Client, name?: string): [Model, ...Model[]];
}

type Prepared = Omit<Model, "client" | "provider">;

export function toModels(options: AgentOptions, declare: Declare, maxTokens: number): Models {
  const { model, client: agentClient } = options;
  const agentParams = wellFormed(options.params ?? {});
  const fallbacks = fallbacksOf(options);

  function prepare(runClient: Client | undefined, entry: (typeof fallbacks)[number]): Prepared {
    const client = entry.client ?? runClient;
    const api = apiOf(client);
    // The agent's request fields would mean nothing to another API, and a fallback's own client may be another server.
    const isAgentsApi = api.name === apiOf(agentClient).name;
    const ownParams = entry.client || isAgentsApi ? wellFormed(entry.params) : undefined;
    const params = ownParams ?? (client === runClient && isAgentsApi ? agentParams : {});
    const declarations = declare(api.strict);
    api.check(declarations.tools, params, maxTokens);
    return { name: entry.model, params, on: entry.on, below: entry.below, ...declarations };
  }

  // Every model is checked now, so that a mistake does not first show during the outage that a fallback is for.
  const { tools } = prepare(agentClient, { model });
  for (const [index, entry] of fallbacks.entries()) {
    withErrorPrefix(`\`fallback[${index}]\`, ${entry.model}, cannot work.`, () => prepare(agentClient, entry));
  }
  return {
    names: [model, ...fallbacks.map((entry) => entry.model)],
    tools,
    forRun: (client, name = model) => [
      connect(client, prepare(client, { model: name })),
      ...fallbacks
        // A replay holds all of a run's replies, so it also stands in for the clients of the fallbacks.
        .map((entry) => (REPLAYS in client ? { model: entry.model, on: entry.on, below: entry.below } : entry))
        .map((entry) => connect(entry.client ?? client, prepare(client, entry))),
    ],
  };
}

function connect(client: Client, model: Prepared): Model {
  return { client, provider: providerOf(client), ...model };
}

/** A limit on cost cannot hold for a model that has no price. */
export function assertPrices(
  { models, plan }: { models: Models; plan: Plan },
  owner: string,
  limit: number | undefined,
  first: string = models.names[0],
): void {
  const unpriced =
    Number.isFinite(limit) && [first, ...models.names.slice(1)].find((name) => !priceOf(name, plan.prices));
  assert(
    !unpriced,
    `${owner} needs the price of ${unpriced}. Add \`prices: { "${unpriced}": { input, output } }\` to the agent, in dollars per million tokens.`,
  );
}
