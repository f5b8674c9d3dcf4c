// A support desk over HTTP that can be restarted at any moment. It has no authentication: put it behind yours, and let
// only reviewers send `approvals`.
//
//   npx jiti examples/server.ts [--live]      PORT and RUNS, the folder for stored runs, are read from the environment
//   curl localhost:8080/T1 -d '{"message": "I want a refund."}'
//   curl localhost:8080/T1 -d '{"results": {"CALL_ID": "Order B2."}}'
//   curl localhost:8080/T1 -d '{"approvals": {"CALL_ID": {"input": {"id": "B2", "percent": 50}}}}'
//   curl localhost:8080/T1 -d '{"message": "Thank you."}'
//   curl localhost:8080/T1 -d '{}'            continues a run that a crash cut short
//   curl localhost:8080/T1                    the stored record

import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { Checkpoint } from "finial";
import { support } from "./support.ts";

const MAX_BODY_BYTES = 100_000;
const folder = process.env.RUNS ?? "runs";
/** Resuming one record twice would run its calls twice, so a ticket has one run at a time. */
const busy = new Set<string>();

async function handle(request: IncomingMessage, response: ServerResponse) {
  const ticket = /^\/([\w-]{1,64})$/.exec(request.url ?? "")?.[1];
  if (!ticket) return response.writeHead(404).end("Name a ticket: /T1\n");
  const path = join(folder, `${ticket}.json`);
  const load = () => (existsSync(path) ? readFileSync(path, "utf8") : undefined);
  if (request.method !== "POST")
    return response.writeHead(load() ? 200 : 404, { "content-type": "application/json" }).end(load());
  if (!(Number(request.headers["content-length"]) <= MAX_BODY_BYTES)) return response.writeHead(413).end();
  // finial checks these three, and throws before anything runs.
  const { message, approvals, results } = JSON.parse(await text(request));
  if (busy.has(ticket)) return response.writeHead(409).end("This ticket is running.\n");

  function onCheckpoint(record: Checkpoint) {
    writeFileSync(`${path}.new`, JSON.stringify(record));
    renameSync(`${path}.new`, path);
  }
  function send(data: object) {
    if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
    response.write(`data: ${JSON.stringify(data)}\n\n`);
  }

  busy.add(ticket);
  try {
    const stored = load();
    const stream = stored
      ? support.resumeStream(stored, { message, approvals, results, onCheckpoint })
      : support.stream(String(message ?? ""), { onCheckpoint });
    // If the caller hangs up, the writes go nowhere, and the run goes on to be stored.
    for await (const event of stream) if (event.type !== "stop") send(event);
    const run = await stream.result;
    onCheckpoint(run);
    send({ type: "stop", stop: run.stop, model: run.model, payload: run.payload, pending: run.pending });
    response.end();
  } finally {
    busy.delete(ticket);
  }
}

mkdirSync(folder, { recursive: true });
const server = createServer((request, response) =>
  handle(request, response).catch((error) => {
    if (!response.headersSent) response.writeHead(400, { "content-type": "text/plain" });
    response.end(`${error.message}\n`);
  }),
).listen(Number(process.env.PORT ?? 8080), "127.0.0.1", () => {
  console.log(`Listening on http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
