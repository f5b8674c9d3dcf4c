import { scriptedClient } from "finial/testing";
import { expect, test } from "vitest";
import { MODEL } from "../support/shop";

const user = (content) => ({ role: "user", content });
const send = (client, fields) =>
  client.messages.create({ model: MODEL, max_tokens: 9, messages: [user("Hi")], ...fields });
const object = (properties, required = []) => ({ type: "object", properties, required, additionalProperties: false });
const fields = (count, field) => Object.fromEntries(Array.from({ length: count }, (_, at) => [`f${at}`, field]));
const declare = (input_schema, more) => ({ tools: [{ name: "t", input_schema, strict: true, ...more }] });
const marked = (ttl) => ({ type: "text", text: "Terms", cache_control: { type: "ephemeral", ttl } });
const image = (data) => ({ type: "image", source: { type: "base64", media_type: "image/png", data } });

test.each([
  [/property keys/, declare(object({ "due date": { type: "string" } }), { strict: false })],
  [/lone surrogate/, { system: "half \ud83d" }],
  [/1h cache_control/, { messages: [user([marked("5m"), marked("1h")])] }],
  [/too many optional/, declare(object(fields(25, { type: "string" })))],
  [/union types/, declare(object(fields(17, { type: ["string", "null"] })))],
  [
    /circular/,
    declare({ ...object({ a: { $ref: "#/$defs/A" } }), $defs: { A: object({ a: { $ref: "#/$defs/A" } }) } }),
  ],
  [/pattern is not/, declare(object({ a: { type: "string", pattern: "^(?!x)" } }))],
  [/must not be deferred/, declare(object({}), { defer_loading: true })],
  [/greater than/, { thinking: { type: "enabled", budget_tokens: 9 } }],
  [/betas/, { betas: ["a"] }],
  [/10 MB/, { messages: [user([image("A".repeat(11 * 2 ** 20))])] }],
  [/600 images/, { messages: [user(Array(601).fill(image("AAAA")))] }],
])("a request is refused with %s", async (message, request) => {
  await expect(send(scriptedClient([]), request)).rejects.toThrow(message);
});

test("thinking stays bound when a store reorders keys", async () => {
  const { content } = await send(scriptedClient([[{ thinking: "Hm." }, "Text."]]), {
    system: [{ type: "text", text: "S" }],
  });
  const messages = [user("Hi"), { role: "assistant", content }, user("More")];
  const reply = await send(scriptedClient(["Fine."]), { system: [{ text: "S", type: "text" }], messages });
  expect(reply.stop_reason).toBe("end_turn");
});
