import { once } from "node:events";
import { createServer } from "node:net";
import { expect, vi } from "vitest";
import { launch, scratch } from "./files.ts";

/** A real Redis with AOF on, on a free loopback port, for one test. */
export async function startRedis() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const settings = {
    port,
    bind: "127.0.0.1",
    dir: scratch()(""),
    appendonly: "yes",
    appendfsync: "always",
    save: "",
    "maxmemory-policy": "noeviction",
  };
  async function start() {
    const server = launch(
      "redis-server",
      Object.entries(settings).flatMap(([name, value]) => [`--${name}`, `${value}`]),
    );
    await vi.waitFor(() => expect(server.seen.stdout).toContain("Ready to accept connections"), 30_000);
    return server;
  }
  let server = await start();
  function crash() {
    server.child.kill("SIGKILL");
    return server.ended;
  }
  async function crashAndRestart() {
    await crash();
    server = await start();
  }
  return { port, connection: { host: "127.0.0.1", port }, crash, crashAndRestart };
}
