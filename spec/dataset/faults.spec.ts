// A job is killed, frozen, interrupted and starved of disk at random. FAULT_ROUNDS and FAULT_SEED make it a long test.

import { existsSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { ageLock, COMMAND, finial, launch, linesOf, scratch, startFinial, textLines } from "../support/files.ts";

const { FAULT_ROUNDS = 4, FAULT_SEED = 1 } = process.env;
const [ROUNDS, ROWS_A_ROUND] = [Number(FAULT_ROUNDS), 70];

test.skipIf(process.platform === "win32")(
  "no refund is made twice, and every row ends once",
  { timeout: 60_000 * ROUNDS },
  async () => {
    const at = scratch();
    const [out, env] = [at("results.jsonl", ""), { EFFECTS: at("effects", ""), DELAY_MS: "150" }];
    const orders = Array.from({ length: ROUNDS * ROWS_A_ROUND }, (_, index) => `order${index}`);
    const args = [
      "run",
      "spec/support/shop-agent.mjs",
      at("in.csv", `text\n${orders.join("\n")}`),
      "--out",
      out,
      "--prompt",
      "{text}",
    ];

    async function startAndWork(refunds) {
      if (existsSync(`${out}.lock`)) ageLock(out);
      const [job, before] = [startFinial(args, env), textLines(env.EFFECTS).length];
      const hasWorked = () => textLines(env.EFFECTS).length >= before + refunds || job.child.exitCode !== null;
      await vi.waitUntil(hasWorked, { timeout: 30_000, interval: 3 });
      return job;
    }
    const endBy = (signal) => async (refunds) => {
      const { child, ended } = await startAndWork(refunds);
      child.kill(signal);
      await ended;
    };
    const faults = [
      endBy("SIGKILL"),
      endBy("SIGINT"),
      async function freezeAndWakeBesideASuccessor(refunds) {
        const frozen = await startAndWork(refunds);
        frozen.child.kill("SIGSTOP");
        await sleep(50);
        const successor = await startAndWork(1 + (refunds % 5));
        frozen.child.kill("SIGCONT");
        expect(await frozen.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("has taken over") });
        expect([existsSync(`${out}.lock`), successor.child.exitCode]).toEqual([true, null]);
        successor.child.kill("SIGKILL");
        await successor.ended;
      },
      async function fillTheDisk(refunds) {
        if (existsSync(`${out}.lock`)) ageLock(out);
        const quota = `ulimit -f ${Math.ceil(statSync(out).size / 512) + refunds * 4}; exec "$@"`;
        expect((await launch("sh", ["-c", quota, "sh", process.execPath, COMMAND, ...args], env).ended).code).toBe(1);
      },
    ];

    const seeded = (arbitrary, numRuns) => fc.sample(arbitrary, { seed: Number(FAULT_SEED), numRuns });
    const order = seeded(fc.shuffledSubarray(faults, { minLength: faults.length }), ROUNDS).flat();
    for (const [round, refunds] of seeded(fc.integer({ min: 1, max: 20 }), ROUNDS).entries())
      await order[round](refunds);

    if (existsSync(`${out}.lock`)) ageLock(out);
    expect((await finial(args, { EFFECTS: env.EFFECTS })).code).toBe(0);
    const [lines, effects] = [linesOf(out), textLines(env.EFFECTS)];
    expect(new Set(effects).size).toBe(effects.length);
    expect(lines.map(({ row }) => row.text).sort()).toEqual(orders.toSorted());
    const resolved = lines.filter(({ run }) => run.payload.status === "resolved").map(({ row }) => row.text);
    expect(effects).toEqual(expect.arrayContaining(resolved));
  },
);
