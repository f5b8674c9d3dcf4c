// Serves the review page to this machine alone, under an address that nobody can guess.

import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { z } from "zod/v4";
import { isTooDeep } from "../../../core/base/json.js";
import { messageOf } from "../../../core/base/text.js";
import { writerFor } from "../../export/write.js";
import { toLabels } from "../labels.js";
import type { Review } from "../review.js";
import type { PayloadSchema } from "../schema.js";
import { createHandlers, type Handlers, hasLabels } from "./actions.js";
import { type Job, partsOfRow } from "./row.js";
import { STYLE } from "./style.js";

/** The code in `./browser`, which build.mjs bundles and puts here as text. */
declare const REVIEW_SCRIPT: string;

export interface ReviewServer {
  readonly url: string;
  close(): Promise<void>;
}

const MAX_BODY_BYTES = 10_000_000;
const LOOPBACK = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/;

const PAGE = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>finial review</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="page.css">
<script type="module" src="page.js"></script>
<body><noscript>This page needs scripts. Without them, review in a sheet: finial review --out sheet.xlsx</noscript>`;

const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; frame-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'",
  "x-content-type-options": "nosniff",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "same-origin",
  "cache-control": "no-store",
};

const sender = z.object({ tab: z.string().max(100), reviewer: z.string().trim().min(1).max(100) });
const answer = sender.extend({ id: z.string(), value: z.unknown().optional() });
const decision = answer.extend({ version: z.string(), isRevisit: z.boolean() });
const REQUESTS = {
  setup: z.object({}),
  open: sender.extend({ id: z.string().optional(), isRevisit: z.boolean().optional() }),
  check: answer,
  decide: decision,
  unsure: decision,
  undo: sender,
  history: sender.extend({ search: z.string(), limit: z.number().int().min(1) }),
  progress: sender,
  leave: sender,
} satisfies Record<keyof Handlers, unknown>;

class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** @param port With 0, the system chooses a free one. */
export async function serveReview(review: Review, schema: PayloadSchema, port: number): Promise<ReviewServer> {
  const prefix = `/${randomBytes(16).toString("hex")}/`;
  const handlers = createHandlers({ review, schema });
  const server = createServer(async (request, response) => {
    for (const [name, value] of Object.entries(HEADERS)) response.setHeader(name, value);
    try {
      const { pathname, searchParams } = admit(request, prefix);
      review.refresh();
      const name = pathname.slice(1);
      if (request.method === "POST") send(response, "application/json", await act(handlers, name, request));
      else await sendFile({ review, schema }, name, searchParams, response);
    } catch (thrown) {
      // A download that fails halfway is broken off, so that the browser does not take it for the whole file.
      if (response.headersSent) return void response.destroy();
      response.statusCode = thrown instanceof Refusal ? thrown.status : 500;
      send(response, "text/plain; charset=utf-8", messageOf(thrown));
    }
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  return {
    // The address is a string only for a server that listens on a pipe.
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}`,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

/**
 * Gives the request's address without the token. `Host` stops a site that points its own name at this machine, `Origin`
 * stops a site that posts here, and the token stops the machine's other users. A forwarder may change the port and the scheme.
 */
function admit({ url = "", headers: { host = "", origin = host } }: IncomingMessage, prefix: string): URL {
  if (!LOOPBACK.test(host) || !LOOPBACK.test(origin.replace(/^https?:\/\//, "")))
    throw new Refusal(
      403,
      "This server answers only its own page, at 127.0.0.1 or localhost. From another machine, forward a port to it.",
    );
  const given = Buffer.alloc(prefix.length);
  given.write(url);
  if (!timingSafeEqual(given, Buffer.from(prefix)))
    throw new Refusal(403, "Open the address that `finial review` printed. It is a new one at every start.");
  return new URL(`http://localhost/${url.slice(prefix.length)}`);
}

async function act(handlers: Handlers, name: string, request: IncomingMessage): Promise<string> {
  if (!isAction(name)) throw new Refusal(404, "There is no such action.");
  if (!(Number(request.headers["content-length"]) <= MAX_BODY_BYTES))
    throw new Refusal(413, "A request must state its length, which may be 10 MB at most.");
  const body = await json(request).catch(() => undefined);
  const { success, data } = REQUESTS[name].safeParse(body);
  if (!success || isTooDeep(body)) throw new Refusal(400, "The request is not one that the page sends.");
  // TypeScript cannot tell that the request and the handler were chosen by the same name.
  return JSON.stringify(await handlers[name](data as never));
}

function isAction(name: string): name is keyof Handlers {
  return Object.hasOwn(REQUESTS, name);
}

async function sendFile(job: Job, name: string, query: URLSearchParams, response: ServerResponse): Promise<void> {
  const { review } = job;
  if (name === "") return send(response, "text/html; charset=utf-8", PAGE);
  if (name === "page.css") return send(response, "text/css; charset=utf-8", STYLE);
  if (name === "page.js") return send(response, "text/javascript; charset=utf-8", REVIEW_SCRIPT);

  const id = query.get("id") ?? "";
  const parts = name === "file" && review.results.entries.has(id) ? partsOfRow(job, id) : [];
  const file = parts.filter(({ file }) => file)[Number(query.get("part"))]?.file;
  if (file) return send(response, file.media_type, Buffer.from(file.data, "base64"));

  const writer = /^labels\.\w+$/.test(name) && writerFor(name);
  if (!writer) throw new Refusal(404, "There is no such file.");
  if (!hasLabels(review))
    throw new Refusal(409, "Some rows are still to be answered blind, and the labels would show the model's answers.");
  const chunks = writer(toLabels(review));
  response.setHeader("content-type", "application/octet-stream");
  response.setHeader("content-disposition", `attachment; filename="${name}"`);
  await pipeline(chunks, response);
}

function send(response: ServerResponse, type: string, body: string | Buffer): void {
  response.setHeader("content-type", type).end(body);
}
