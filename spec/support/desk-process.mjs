// One server process of the fault test. It takes orders from its parent, and answers each with an outcome.
// It is a worker too, for the agents "support" and "second". EFFECTS is a file that gets a line for each refund, and
// REPORTS one for each call of `onResult`. While the file OUTAGE exists, the model is down. The message "Crash." makes
// the agent call a tool that kills the process.

import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { defineAgent, tool } from "finial";
import { conversations, postgresStore } from "finial/conversations";
import { scriptedClient } from "finial/testing";
import pg from "pg";
import { z } from "zod";

const { DATABASE_URL, EFFECTS, REPORTS, OUTAGE } = process.env;
const json = JSON.stringify;
const finish = { call: "finish", input: {} };
const define = (tools, script, name = undefined) =>
  defineAgent({
    name,
    model: "claude-sonnet-5-6",
    tools,
    finish: z.object({}),
    limits: { repeats: Infinity },
    client: scriptedClient(({ messages }) => sleep(20, existsSync(OUTAGE) ? { status: 529 } : script(messages)), {
      keep: 0,
    }),
  });

const refund = tool({
  name: "refund",
  description: "",
  input: z.object({ order: z.string(), reference: z.string().default(() => crypto.randomUUID()) }),
  needsApproval: true,
  async run(input) {
    appendFileSync(EFFECTS, `${json(input)}\n`);
    await sleep(60);
    return "Refunded.";
  },
});

const crash = tool({
  name: "crash",
  description: "",
  input: z.object({}),
  run: () => process.kill(process.pid, "SIGKILL"),
});

/** The orders that the conversation has asked to refund, and that no call has dealt with. */
function openOrders(messages) {
  const said = (role) => json(messages.filter((message) => message.role === role));
  const orders = said("user").match(/(?<=Refund )order-\d+(?=\.)/g) ?? [];
  return orders.filter((order) => !said("assistant").includes(`${order}"`) && !said("assistant").includes(`${order}.`));
}

const billing = define([refund], (messages) => {
  const [order] = openOrders(messages);
  return order ? { call: "refund", input: { order } } : finish;
});

/** It refunds every other order itself, and hands the rest to a child agent. */
function script(messages) {
  if (json(messages[0]).includes("Crash.")) return { call: "crash", input: {} };
  const calls = openOrders(messages).map((order) =>
    /[02468]$/.test(order)
      ? { call: "refund", input: { order } }
      : { call: "billing", input: { task: `Refund ${order}.` } },
  );
  return calls.length > 0 ? calls : finish;
}

const resultName = ({ id, stop, pending = [] }) => [id, stop, ...pending.map((call) => call.id)].join(" ");

const pool = new pg.Pool({ connectionString: DATABASE_URL }).on("error", () => {});
const tools = [refund, crash, billing.asTool({ name: "billing", description: "" })];
const desks = Object.fromEntries(
  ["support", "second"].map((name) => [
    name,
    conversations(define(tools, script, name), postgresStore(pool), { leaseMs: 600 }),
  ]),
);

let reports = 0;
for (const [name, desk] of Object.entries(desks)) {
  desk.work({
    retryMs: 20,
    maxRunsPerHour: Infinity,
    onError() {},
    onResult({ id, run, key }) {
      const isFailing = ++reports % 4 === 0;
      appendFileSync(REPORTS, `${json({ id, key, isFailing, name, result: resultName(run) })}\n`);
      if (isFailing) throw new Error("The mail server is down.");
    },
  });
}

process.on("message", ({ number, name, method, args }) =>
  desks[name][method](...args).then(
    () => process.send({ number }),
    ({ code, message }) => process.send({ number, code, message }),
  ),
);
process.send({ isReady: true });
