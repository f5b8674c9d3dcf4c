// Talks to the server. The addresses are relative, so each has the token in it.

import type { Actions } from "../protocol.js";
import { tab } from "./tab.js";

export const SERVER_GONE =
  "The server cannot be reached, so nothing is being saved. Your earlier decisions are on disk. Run finial review again, and open the address that it prints.";

const TIMEOUT_MS = 15_000;

export async function ask<Name extends keyof Actions>(
  name: Name,
  request: Parameters<Actions[Name]>[0],
): Promise<ReturnType<Actions[Name]>> {
  const response = await fetch(name, {
    method: "POST",
    body: JSON.stringify({ ...request, tab: tab.id, reviewer: tab.reviewer }),
    // A tab that is closing still has to give up its row.
    keepalive: name === "leave",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => undefined);
  // A server that was started again on the same port refuses the old token.
  if (!response || response.status === 403) throw new Error(SERVER_GONE);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
