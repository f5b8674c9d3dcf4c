import { Cluster, Redis } from "ioredis";
import { expect, onTestFinished, vi } from "vitest";
import { launch, scratch } from "./files.ts";
import { freePort } from "./port.ts";

/** A real Redis with AOF on, on a free loopback port, for one test. */
export async function startRedis(moreSettings) {
  const port = await freePort();
  const settings = {
    port,
    bind: "127.0.0.1",
    dir: scratch()(""),
    appendonly: "yes",
    appendfsync: "always",
    save: "",
    "maxmemory-policy": "noeviction",
    ...moreSettings,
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

/** A client of a cluster with one node. That is enough, since a node refuses a command whose keys are in two slots. */
export async function startCluster() {
  const { connection } = await startRedis({
    "cluster-enabled": "yes",
    "cluster-port": await freePort(),
    "cluster-announce-ip": "127.0.0.1",
  });
  const node = new Redis(connection);
  await node.cluster("ADDSLOTSRANGE", 0, 16383);
  await vi.waitFor(async () => expect(await node.cluster("INFO")).toContain("cluster_state:ok"), 30_000);
  await node.quit();
  const cluster = new Cluster([connection]);
  onTestFinished(() => cluster.disconnect());
  return cluster;
}
