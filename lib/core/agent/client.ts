// Which client a run sends its requests to. It is never one that the caller has not chosen.

import { NoClient, type ParentLink, withAncestors } from "../loop/session/parent.js";
import { MESSAGES_API } from "../model/anthropic/api.js";
import { batchingOf, type Client, IS_OFFLINE, REPLAYS } from "../model/client.js";
import { apiOf } from "../model/providers.js";
import { childrenOf, type Definition } from "./definition.js";

/** The client that the run was given, or else the agent's own, or else that of the run above it. */
export function clientFor(definition: Definition, given: Client | undefined, parent: ParentLink | undefined): Client {
  const client = given ?? (parent ? clientOfChild(definition, parent) : definition.client());
  // The children are checked now, so that no request is paid for before one of them is refused.
  checkChildren(definition, client);
  return client;
}

function clientOfChild({ ownClient, limits }: Definition, { session, canWait }: ParentLink): Client {
  const isReplay = withAncestors(session).some(({ settings }) => REPLAYS in settings.models[0].client);
  if (isReplay && !(ownClient && IS_OFFLINE in ownClient))
    throw new NoClient(
      "The replay has no replies for this child agent, which would call the API. Give it a scripted client.",
    );
  if (ownClient) return ownClient;
  const { client } = session.settings.models[0];
  assertInheritable(client, "A child agent or a judge");
  const takesBatches = canWait && !Number.isFinite(limits.timeMs);
  return (!takesBatches && batchingOf(client)?.client) || client;
}

function checkChildren(definition: Definition, client: Client): void {
  for (const [name, child] of childrenOf(definition)) {
    if (!child.ownClient) assertInheritable(client, `The child agent ${name}`);
    checkChildren(child, child.ownClient ?? client);
  }
}

/** An agent without a client is written for Claude: its model's name and its `params` mean nothing to another API. */
function assertInheritable(client: Client, who: string): void {
  const api = apiOf(client).name;
  if (api !== MESSAGES_API.name)
    throw new NoClient(
      `${who} has no \`client\`, and that of the run above it is from ${api}. Give that agent a \`client\`.`,
    );
}
