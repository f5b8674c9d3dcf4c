import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** Serves a client's replies on a loopback port for one test, and resolves to the environment that points the SDK there. */
export async function serve(model) {
  const server = createServer(async (request, response) => {
    const pending = model.messages.create(await json(request));
    // A scripted HTTP error is passed on, so that the program under test gets it as the API would send it.
    const reply = await pending.asResponse().catch((thrown) => {
      if (!thrown.status) throw thrown;
      return Response.json(thrown.error, { status: thrown.status });
    });
    response.writeHead(reply.status, { "content-type": reply.headers.get("content-type") }).end(await reply.text());
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { ANTHROPIC_BASE_URL: `http://127.0.0.1:${server.address().port}`, ANTHROPIC_API_KEY: "none" };
}
