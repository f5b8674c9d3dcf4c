// A whole help desk. `npm run desk` starts it on PGlite and a scripted model; set DATABASE_URL for PostgreSQL, and add
// `-- --live` for Claude. Any number of these may share one database. Put it behind your own login.
//
//   curl localhost:8080/tickets/T1 -d '{"message": "Please refund B2.", "key": "mail-1"}'
//   curl localhost:8080/tickets/T2 -d '{"message": "I want to complain."}'
//
// Triage hands the first to billing, and the second to the people of support. Open http://localhost:8080 to approve,
// reply and hand back. A refund of order C3 times out, which shows an unknown outcome.

import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { PGlite } from "@electric-sql/pglite";
import { type Approval, route, type UnfinishedRun } from "finial";
import { conversations, postgresStore } from "finial/conversations";
import pg from "pg";
import { billing, triage } from "./desk/agents.ts";
import { html, page } from "./desk/page.ts";

const { DATABASE_URL, RUNS = "runs", PORT = 8080 } = process.env;
const pool = DATABASE_URL && new pg.Pool({ connectionString: DATABASE_URL }).on("error", console.error);
const store = postgresStore(pool || new PGlite(RUNS));
const desk = conversations(triage, store);
const billingDesk = conversations(billing, store);

const APPROVALS: Record<string, Approval> = { Approve: true, Retry: { retry: true }, Deny: { deny: "Declined." } };

/** A mail service would take `key` as its idempotency key, so that a repeat sends nothing. */
const mail = (ticket: string, reply: string, key: string) =>
  console.log(`${JSON.stringify(ticket)} reply: ${JSON.stringify(reply)} (${key})`);

/** Each route stores what a customer or a colleague has done. None asks a model. */
async function handle(request: IncomingMessage): Promise<[status: number, body: string]> {
  if (request.method !== "POST") return [200, await page(desk)];
  if (request.headers["sec-fetch-site"] === "cross-site") return [403, "Another site may not post here."];
  if (!(Number(request.headers["content-length"]) <= 100_000)) return [413, "Too large."];
  const [, path, ticket = ""] = (request.url ?? "").split("/").map(decodeURIComponent);
  const body = await text(request);
  const {
    call = "",
    seen,
    answer = "",
    agent,
    name = "",
    message = "",
    key = "",
  } = Object.fromEntries(new URLSearchParams(body));
  switch (path) {
    case "tickets": {
      const { message, key } = Object(JSON.parse(body));
      return [202, JSON.stringify(await desk.send(ticket, { message, key }))];
    }
    case "decisions": {
      const decision =
        answer === "It went through"
          ? { results: { [call]: "Refunded." } }
          : { approvals: { [call]: APPROVALS[answer] } };
      const deciding = { ...Object(decision), seen: Number(seen), decidedBy: "reviewer" };
      await (agent === "billing" ? billingDesk : desk).decide(ticket, deciding);
      return [303, ""];
    }
    case "replies":
      if (!(await desk.recordReply(ticket, { message, key })).duplicate) mail(ticket, message, key);
      return [303, ""];
    case "assignments":
      await desk.assign(ticket, name);
      return [303, ""];
    default:
      return [404, "There is no such page."];
  }
}

/** An error without one of finial's codes, such as the database's, is not the caller's to read. */
function toResponse(error: Error & { code?: string }): [number, string] {
  if (error instanceof SyntaxError || error instanceof URIError) return [400, "The request is malformed."];
  if (error instanceof TypeError && error.code)
    return [error.code === "invalid_input" ? 400 : 409, html(error.message)];
  console.error(error);
  return [503, "Something failed on our side. Try again."];
}

const server = createServer(async (request, response) => {
  const [status, body] = await handle(request).catch(toResponse);
  response.writeHead(status, { "content-type": "text/html; charset=utf-8", location: "/" }).end(body);
});
server.listen(Number(PORT), "127.0.0.1", () => {
  console.log(`Listening on http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});

const stopping = new AbortController();
process.once("SIGTERM", () => stopping.abort()).once("SIGINT", () => stopping.abort());
const { signal } = stopping;

const toSupport = (ticket: string, note: string) => desk.assign(ticket, "support", { note });
/** A run that waits for a reviewer stays with its agent. Any other that has no payload goes to people. */
const unfinished = (ticket: string) => (run: UnfinishedRun) =>
  run.pending ? undefined : toSupport(ticket, `The agent stopped with ${run.stop}.`);

await Promise.all([
  desk.work({
    signal,
    onResult: ({ id, run, key }) =>
      route(
        run,
        "status",
        {
          resolved: ({ text }) => mail(id, text, key),
          billing: ({ text }) => desk.assign(id, "billing", { note: text }),
          needs_human: ({ text }) => toSupport(id, text),
        },
        unfinished(id),
      ),
  }),
  billingDesk.work({
    signal,
    onResult: ({ id, run, key }) =>
      route(
        run,
        "status",
        { resolved: ({ text }) => mail(id, text, key), needs_human: ({ text }) => toSupport(id, text) },
        unfinished(id),
      ),
  }),
]);
process.exit();
