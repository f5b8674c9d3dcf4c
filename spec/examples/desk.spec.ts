import { expect, test, vi } from "vitest";
import { scratch, startScript } from "../support/files.ts";

test("the desk asks the customer, takes a reviewer's edit after a restart, streams a follow-up, and falls back", async () => {
  const RUNS = scratch()("runs");
  async function startServer() {
    const { child, seen, ended } = startScript("examples/server.ts", [], { PORT: "0", RUNS });
    const url = `${await vi.waitFor(() => /http:\S+/.exec(seen.stdout)[0], 30_000)}/T1`;
    async function post(body) {
      const text = await (await fetch(url, { method: "POST", body: JSON.stringify(body) })).text();
      return text.match(/(?<=^data: ).*/gm)?.map((data) => JSON.parse(data)) ?? text;
    }
    return { url, post, kill: () => child.kill("SIGKILL") && ended };
  }

  const first = await startServer();
  const [question] = (await first.post({ message: "I want a refund." })).at(-1).pending;
  expect(question).toMatchObject({ needs: "result", input: { question: "Which order is it?" } });
  const [refund] = (await first.post({ results: { [question.id]: "Order B2." } })).at(-1).pending;
  expect(refund.parsedInput).toEqual({ id: "B2", percent: 100 });
  await first.kill();

  const { url, post } = await startServer();
  const edit = (percent) => post({ approvals: { [refund.id]: { input: { id: "B2", percent } } } });
  expect(await edit(500)).toMatch(/does not fit/);
  expect((await edit(50)).at(-1).payload).toMatchObject({ status: "resolved", refunded: true });
  expect(await post({ approvals: { [refund.id]: { deny: "No." } } })).toMatch(/too late/);
  const events = await post({ message: "Are you overloaded?" });
  expect([events.some(({ type }) => type === "partial_payload"), events.at(-1).model]).toEqual([
    true,
    "claude-opus-5-6",
  ]);
  const { calls } = await (await fetch(url)).json();
  expect(calls.map(({ result }) => result.percent ?? result)).toEqual(["Order B2.", 50]);
});
