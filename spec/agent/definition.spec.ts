import { contextOf, defineAgent, route, tool, UnfinishedRunError } from "finial";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { finish, lookup, MODEL, OK, shop, Ticket } from "../support/shop";

const echo = { name: "echo", description: "", input: z.object({}), run() {} };

test.each([
  [{ model: undefined }, /needs a `model`/],
  [{ maxSteps: 3 }, /no option `maxSteps`.*limits/],
  [{ limits: { step: 3 } }, /no option `step`/],
  [{ limits: { steps: Number.NaN } }, /`limits.steps` must be a whole number/],
  [{ exit: "json" }, /`exit` must be one of tool, final_call, format/],
  [{ finish: undefined, verify() {} }, /`verify` has no effect without `finish`/],
  [{ exit: "format", reminders: 1 }, /`reminders` belongs to the finish tool/],
  [{ finalCallAfter: ["refusal"] }, /`finalCallAfter` must be one of/],
  [{ tools: [tool({ ...echo, name: "finish" })] }, /Two tools are named finish/],
  [{ tools: [{ ...echo, name: "two words" }] }, /letters, digits/],
  [{ tools: [{ name: "raw", input_schema: { type: "object" } }] }, /`tools\[0\]` must be made by tool\(\)/],
  [{ tools: [{ type: "bash_20250124", name: "bash" }] }, /leaves to you to run/],
  [{ input: z.object({}) }, /`input` and `prompt` go together/],
  [{ params: { max_tokens: 9 } }, /Use `maxTokens`/],
  [{ params: { thinking: { type: "enabled", budget_tokens: 9000 } } }, /Raise it above/],
  [{ maxTokensCeiling: 100 }, /at least 8192/],
  [{ prices: { local: { input: 1 } } }, /output. must be a number/],
])("misuse throws at definition: %o", (options, message) => {
  expect(() => defineAgent({ model: MODEL, finish: Ticket, ...options })).toThrow(message);
});

test.each([
  [" ", {}, /not empty/],
  [{ text: "Hi" }, {}, /give the agent `input` and `prompt`/],
  [[{ role: "assistant", content: "Hi" }], {}, /end with a user message/],
  ["Hi", { signal: new AbortController() }, /controller.signal/],
  ["Hi", { timeout: 5 }, /no option `timeout`/],
  ["Hi", { labels: { at: new Date() } }, /`labels` must be/],
])("misuse of a run rejects before any request: %o", async (input, options, message) => {
  const { agent, client } = shop([]);
  await expect(agent.run(input, options)).rejects.toThrow(message);
  expect(client.requests).toEqual([]);
});

test("the model sees only what `prompt` renders, and the context reaches tools and is never stored", async () => {
  const lookupTool = { context: contextOf(), run: (_, { context }) => context.token.length };
  const input = z.object({ text: z.string().trim(), label: z.string() });
  const { agent, client } = shop([lookup(), finish()], {
    input,
    prompt: ({ text }) => `Ticket: ${text}`,
    lookup: lookupTool,
  });
  await expect(agent.run({ text: "Hi", label: "" })).rejects.toThrow(/Pass `context`/);
  await expect(agent.run({ text: 1 }, { context: {} })).rejects.toThrow(/`text`: .*`label` is missing/);
  const run = await agent.run({ text: " Hi ", label: "GOLD" }, { context: { token: "SECRET" } });
  expect([run.messages[0].content, run.calls[0].result]).toEqual(["Ticket: Hi", 6]);
  expect(JSON.stringify(client.requests)).not.toContain("GOLD");
  expect(JSON.stringify(run)).not.toContain("SECRET");
});

test("a result is frozen through and through, but not its payload", async () => {
  const customer = { name: "Ann" };
  const run = await shop([lookup(), finish()], {
    finish: Ticket.transform((ticket) => ({ ...ticket, customer })),
  }).go();
  const parts = [
    run,
    run.payload.customer,
    run.messages[1].content[0].input,
    run.calls[0].result,
    run.turns[0].usage,
    customer,
  ];
  expect(parts.map(Object.isFrozen)).toEqual([true, false, true, true, true, false]);
});

describe("invoke", () => {
  test("works detached, and gives a value that is the caller's own", async () => {
    const { invoke } = shop(() => finish()).agent;
    const [payload] = await Promise.all(["One", "Two"].map(invoke));
    expect([payload, Object.isFrozen(payload)]).toEqual([OK, false]);
    expect(await shop(["Text."], { finish: undefined }).agent.invoke("Hi")).toBe("Text.");
  });

  test("throws an error that holds the whole run", async () => {
    const error = await shop([lookup(), "Prose."])
      .agent.invoke("Hi")
      .catch((thrown) => thrown);
    expect(error).toBeInstanceOf(UnfinishedRunError);
    expect([error.message, error.run.steps]).toEqual([expect.stringContaining("end_turn_without_finish"), 2]);
  });
});

describe("route", () => {
  const send = (run) =>
    route(run, "status", { resolved: ({ answer }, { stop }) => `${answer} ${stop}` }, ({ stop }) => `human: ${stop}`);

  test("goes by the payload, also a final call's, and else to `unfinished`", async () => {
    expect(send(await shop([finish()]).go())).toBe("Done. finish");
    expect(send(await shop(["Prose.", JSON.stringify(OK)], { finalCallAfter: ["end_turn_without_finish"] }).go())).toBe(
      "Done. end_turn_without_finish",
    );
    expect(send(await shop(["Prose."]).go())).toBe("human: end_turn_without_finish");
  });

  test("names a missing handler for JavaScript callers, and takes none from a prototype", async () => {
    const run = await shop([finish({ status: "toString" })], { finish: z.object({ status: z.string() }) }).go();
    expect(() => send(run)).toThrow(/no handler for status "toString"/);
    expect(() => route(run, "status", {})).toThrow(/fourth argument/);
  });
});
