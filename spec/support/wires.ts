import { chatClient, responsesClient } from "finial/openai";
import { scriptedClient, scriptedFetch } from "finial/testing";
import OpenAI from "openai";

export const openaiOver = (fetch, options) =>
  new OpenAI({ apiKey: "not-a-key", baseURL: "http://127.0.0.1", maxRetries: 0, fetch, ...options });
export const OPENAI_CLIENTS = { chat: chatClient, responses: responsesClient };

/** A client on a script, over any of the three APIs. `requests` are in the Messages API's shape, and `sent` as they went. */
export function clientOver(wire, script, options) {
  if (wire === "messages") return scriptedClient(script);
  const requests = [];
  const fetch = scriptedFetch((request, index) => {
    requests.push(request);
    return typeof script === "function" ? script(request, index) : script[index];
  });
  return Object.assign(OPENAI_CLIENTS[wire](openaiOver(fetch), options), { requests, sent: fetch.requests });
}
