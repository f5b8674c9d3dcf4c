import Anthropic from "@anthropic-ai/sdk";
import { replayClient, scriptedClient } from "finial/testing";
import { expect, test } from "vitest";
import { finish, lookup, MODEL, OK, shop, TRANSPORTS } from "../support/shop";

const user = (content) => ({ role: "user", content });
const assistant = (...content) => ({ role: "assistant", content });
const use = { type: "tool_use", id: "a", name: "t", input: {} };
const result = { type: "tool_result", tool_use_id: "a", content: "Fine." };
const text = { type: "text", text: "Text." };
const send = (client, fields) =>
  client.messages.create({ model: MODEL, max_tokens: 9, messages: [user("Hi")], ...fields });
const declare = (input_schema, strict) => ({ tools: [{ name: "t", input_schema, strict }] });

test.each([
  [{ messages: [user("Hi"), assistant(use), user("Next")] }, /has no tool_result/],
  [{ messages: [user([result])] }, /has no tool_use/],
  [{ messages: [user("Hi"), assistant(use), user([text, result])] }, /before other content/],
  [{ messages: [user("Hi"), assistant(use), user([{ ...result, is_error: true, content: "" }])] }, /needs text/],
  [{ messages: [user("Hi"), assistant(use, use), user([result, result])] }, /used twice/],
  [{ messages: [user("")] }, /must not be empty/],
  [{ messages: [user("Hi"), assistant(), user("Hi")] }, /must not be empty/],
  [{ messages: [user("Hi"), assistant(text)] }, /prefill/],
  [declare({ type: "string" }), /must be 'object'/],
  [declare({ type: "object", oneOf: [] }), /top level/],
  [
    declare({ type: "object", properties: { n: { type: "number", minimum: 1 } }, additionalProperties: false }, true),
    /'minimum'/,
  ],
  [{ tool_choice: { type: "any" } }, /cannot be forced/],
])("a request that the API refuses gets a 400 and takes no turn: %#", async (fields, message) => {
  const client = scriptedClient(["First."]);
  const error = await send(client, fields).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(Anthropic.BadRequestError);
  expect(error.message).toMatch(message);
  expect((await send(client)).content).toEqual([{ type: "text", text: "First." }]);
});

test("thinking is bound to its prefix, and may go from the start or the end but not the middle", async () => {
  const client = scriptedClient(() => [{ thinking: "Hm." }, "Text."]);
  const messages = [user("Hi")];
  for (let turn = 0; turn < 3; turn++)
    messages.push(assistant(...(await send(client, { messages })).content), user("More"));
  const strip = (index) => ({ messages: messages.with(index, assistant(text)) });
  for (const fields of [strip(1), strip(5)]) expect((await send(client, fields)).stop_reason).toBe("end_turn");
  for (const fields of [strip(3), { messages, system: "New." }, { messages: messages.with(0, user("Other")) }]) {
    await expect(send(client, fields)).rejects.toThrow(/bound to a different conversation/);
  }
});

test("the SDK's own stream helper reads a scripted reply", async () => {
  const message = await scriptedClient([["Some text.", finish()]])
    .messages.stream({ model: MODEL, max_tokens: 9, messages: [user("Hi")] })
    .finalMessage();
  expect(message.content).toMatchObject([{ text: "Some text." }, { input: OK }]);
});

test.each(TRANSPORTS)("a script or a recording that runs out fails the test, over %s", async (transport) => {
  await expect(shop([lookup()], { transport }).go()).rejects.toThrow("The script ran out after 1 turn");
  await expect(shop(() => expect(1).toBe(2), { transport }).go()).rejects.toThrow("The script threw");
  await expect(shop([], { transport }).go({ client: replayClient([]) })).rejects.toThrow("The recording ran out");
});

test.each(TRANSPORTS)("a recording of either kind replays over %s", async (transport) => {
  const source = scriptedClient([lookup(), { ...finish(), id: "last" }]);
  const exchanges = [
    { response: await send(source) },
    { sse: await (await send(source, { stream: true }).asResponse()).text() },
  ];
  expect(await shop([], { transport }).go({ client: replayClient(exchanges) })).toMatchObject({
    payload: OK,
    steps: 2,
  });
});
