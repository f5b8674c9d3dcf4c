import Anthropic from "@anthropic-ai/sdk";
import { describe, expect, test, vi } from "vitest";
import { at, expectSendable, finish, lookup, never, OK, refund, resultsIn, shop, TRANSPORTS } from "../support/shop";

describe.each(TRANSPORTS)("over %s", (transport) => {
  const setUp = (script, options) => shop(script, { transport, ...options });

  test.each([
    ["refusal", "refusal"],
    ["stop_sequence", "stop_sequence"],
    ["model_context_window_exceeded", "model_context_window_exceeded"],
    ["schema_enforcement_failed", "schema_enforcement_failed"],
    ["max_tokens", "max_tokens"],
    ["end_turn", "unknown_stop_reason"],
    ["pause_turn", "unknown_stop_reason"],
    ["something_new", "unknown_stop_reason"],
    [null, "unknown_stop_reason"],
  ])("calls under %s are not run, and the run ends with %s", async (reason, stop) => {
    const { go, refunded } = setUp(() => at(reason, "Half a", refund(), finish()));
    const run = await go();
    expect(run).toMatchObject({ stop, apiStopReason: reason, partial: "Half a", messages: { length: 1 } });
    expect(Object.keys(run)).not.toEqual(expect.arrayContaining(["output"]));
    expect(run).not.toHaveProperty("payload");
    expect(refunded).not.toHaveBeenCalled();
  });

  test("tool_use without a call is unknown, and details of a refusal are kept", async () => {
    expect((await setUp([at("tool_use", "Hm.")]).go()).stop).toBe("unknown_stop_reason");
    const stop_details = { type: "refusal", category: "cyber", explanation: null };
    expect((await setUp([{ ...at("refusal"), stop_details }]).go()).stopDetails).toEqual(stop_details);
    expect((await setUp([{ ...at("stop_sequence"), stop_sequence: "END" }]).go()).stopDetails).toEqual({
      stop_sequence: "END",
    });
  });

  test("failed schema enforcement ends the run only twice in a row", async () => {
    const bad = at("schema_enforcement_failed");
    expect((await setUp([bad, lookup(), bad, finish()]).go()).stop).toBe("finish");
    expect((await setUp([bad, bad]).go()).steps).toBe(2);
  });

  test("a model that does not take the raised cap ends in max_tokens", async () => {
    const run = await setUp([at("max_tokens", "Half"), { status: 400, message: "max_tokens: 16384 > 8192" }]).go();
    expect(run).toMatchObject({ stop: "max_tokens", partial: "Half", steps: 1 });
  });

  test.each([
    [{ status: 400, message: "prompt is too long: 9 tokens > 8 maximum" }, "model_context_window_exceeded", false],
    [{ status: 400, message: "max_tokens: too large" }, "api_error", false],
    [{ status: 401 }, "api_error", false],
    [{ status: 429 }, "api_error", true],
    [{ status: 529 }, "api_error", true],
  ])("%o keeps the run so far", async (failure, stop, retryable) => {
    const run = await setUp([lookup(), failure]).go();
    expect(run).toMatchObject({
      stop,
      steps: 1,
      calls: { length: 1 },
      error: { status: failure.status, retryable, requestId: "req_2" },
    });
  });

  test.each(["<html>Sign in</html>", '{"content":[null]}', "{", "null"])(
    "a 200 that holds %s is an api_error",
    async (body) => {
      const type = body.startsWith("<") ? "text/html" : "application/json";
      const run = await setUp(() => new Response(body, { headers: { "content-type": type } })).go();
      expect(run).toMatchObject({ stop: "api_error", error: { retryable: true } });
    },
  );

  test("an error never holds the key", async () => {
    const fetch = async () => new Response("Bad key dummy-secret-key and sk-ant-api03-abc", { status: 403 });
    const client = new Anthropic({ apiKey: "dummy-secret-key", baseURL: "http://127.0.0.1", fetch });
    const run = await setUp([]).go({ client });
    expect(run.error.message).toContain("Bad key [key] and [key]");
  });

  test("budgets are checked before each paid call, and a finish that is paid for counts", async () => {
    const usage = { input_tokens: 10, output_tokens: 10, cache_read_input_tokens: 10, cache_creation_input_tokens: 10 };
    const script = (_, index) => ({ content: [lookup(`A${index}`)], usage });
    expect(await setUp(script).go()).toMatchObject({ stop: "max_steps", steps: 40 });
    expect(await setUp(script).go({ limits: { tokens: 81 } })).toMatchObject({ stop: "token_budget", steps: 3 });
    expect(await setUp(script, { limits: { costUsd: 0.0002 } }).go({ limits: { steps: 9 } })).toMatchObject({
      stop: "cost_budget",
      steps: 2,
    });
    expect(await setUp([finish()]).go({ limits: { tokens: 1, steps: 1 } })).toMatchObject({
      stop: "finish",
      payload: OK,
    });
  });

  test("the same calls with the same results are stuck, alone or in a cycle", async () => {
    expect(await setUp(() => lookup()).go()).toMatchObject({ stop: "stuck", steps: 5 });
    expect(await setUp((_, index) => lookup(`A${index % 3}`)).go({ limits: { repeats: 2 } })).toMatchObject({
      stop: "stuck",
      steps: 6,
    });
    let count = 0;
    expect((await setUp(() => lookup(), { lookup: { run: () => count++ } }).go()).stop).toBe("max_steps");
    expect((await setUp(() => lookup(), { lookup: { polling: true } }).go()).stop).toBe("max_steps");
  });

  test("an abort inside a tool answers each call truthfully, and a late result changes nothing", async () => {
    const controller = new AbortController();
    let settle = () => {};
    const run = (_, { signal }) => {
      setTimeout(() => controller.abort());
      return new Promise((resolve) => {
        settle = () => resolve(signal.aborted);
      });
    };
    const { go, looked, refunded } = setUp([[lookup(), refund(), lookup("B2")]], {
      parallelTools: false,
      refund: { run },
    });
    const result = await go({ signal: controller.signal });
    const before = JSON.stringify(result);
    settle();
    await new Promise((resolve) => setTimeout(resolve, 10));
    expect(result.stop).toBe("interrupted");
    expect(resultsIn(result).map(({ content }) => content.match(/shipped|outcome unknown|not started/)[0])).toEqual([
      "shipped",
      "outcome unknown",
      "not started",
    ]);
    expect([JSON.stringify(result), looked.mock.calls.length, refunded.mock.calls[0][1].signal.aborted]).toEqual([
      before,
      1,
      true,
    ]);
    await expectSendable(result);
  });

  test.each([
    ["a request", never, {}],
    ["a tool", () => refund(), { refund: { run: never } }],
    ["verify", () => finish(), { verify: never }],
    ["needsApproval", () => refund(), { refund: { needsApproval: never } }],
  ])("a deadline and a signal end a run that hangs in %s", async (_, script, options) => {
    const late = await setUp(script, options).go({ limits: { timeMs: 50 } });
    const aborted = await setUp(script, options).go({ signal: AbortSignal.timeout(50) });
    expect([late.stop, aborted.stop]).toEqual(["deadline", "interrupted"]);
    await expectSendable(late);
  });

  test("a deadline ends the SDK's wait between retries", async () => {
    const fetch = async () => new Response("{}", { status: 429, headers: { "retry-after": "3600" } });
    const client = new Anthropic({ apiKey: "dummy", baseURL: "http://127.0.0.1", fetch });
    expect((await setUp([]).go({ client, limits: { timeMs: 50 } })).stop).toBe("deadline");
  });

  test("a signal that has already aborted spends nothing", async () => {
    const { go, client } = setUp([]);
    expect(await go({ signal: AbortSignal.abort() })).toMatchObject({ stop: "interrupted", steps: 0 });
    expect(client.requests).toEqual([]);
  });

  test("many runs share an agent and a signal, and no counter", async () => {
    const warn = vi.spyOn(process, "emitWarning");
    const { go } = setUp(({ messages }) => finish(messages.length < 7 ? {} : OK));
    const { signal } = new AbortController();
    const runs = await Promise.all(Array.from({ length: 30 }, () => go({ signal })));
    expect(new Set(runs.map(({ stop, steps }) => `${stop} ${steps}`))).toEqual(new Set(["finish 4"]));
    expect(warn).not.toHaveBeenCalled();
  });
});
