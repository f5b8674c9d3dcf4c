// The agents whose records are kept in spec/fixtures. They must stay as they are, or those records would not continue.

import { defineAgent, tool } from "finial";
import { scriptedClient } from "finial/testing";
import { z } from "zod";

const OPUS = "claude-opus-5-6";
const answer = (status) => ({ status, answer: "Done." });
const finish = (status = "resolved") => ({ call: "finish", input: answer(status) });
const [lookup, refund, ship] = ["lookup", "refund", "ship"].map((call) => (id) => ({ call, input: { id } }));
const delegate = (task) => ({ call: "delegate", input: { task } });

/** The model's replies to each message, in order. A child agent's message is its task. */
const REPLIES = {
  Hello: [finish()],
  "Any news?": [finish("needs_human")],
  "Look up A": [lookup("A"), finish()],
  "Look up all": [...["A", "B", "C", "D"].map(lookup), finish()],
  "Refund A": [refund("A"), finish()],
  "Settle all": [[refund("A"), refund("B"), refund("C"), { call: "ask" }], finish()],
  "Ship A": [[lookup("A"), ship("A"), lookup("B")], finish()],
  "Refund and ship": [[refund("A"), ship("A"), refund("B")], finish()],
  "Have it refunded": [[lookup("P"), delegate("Refund A")], finish()],
  "Have it settled": [delegate("Settle all"), finish()],
  "Have it shipped": [[lookup("P"), delegate("Ship A")], finish()],
  "Pass on the refund": [delegate("Have it refunded"), finish()],
  "Pass on the shipping": [delegate("Have it shipped"), finish()],
};

function reply({ messages }) {
  const textsOf = ({ content }) => (typeof content === "string" ? [content] : content.map(({ text }) => text));
  const taskOf = (message) => textsOf(message).findLast((text) => text in REPLIES);
  const at = messages.findLastIndex(taskOf);
  return REPLIES[taskOf(messages[at])][messages.slice(at).filter(({ role }) => role === "assistant").length];
}

/**
 * An agent with a child and a grandchild. `effects` lists the tools that ran, at any depth.
 * `onShip` and `onRefund` are awaited inside those tools, which is where a sample's process dies.
 */
export function sampleAgent({ script = reply, onShip, onRefund, refundFields, ...options } = {}) {
  const effects = [];
  const client = scriptedClient(script);
  const byId = z.object({ id: z.string() });
  const define = (name, input, more, wait) =>
    tool({
      name,
      description: name,
      input,
      ...more,
      async run(values) {
        effects.push([name, ...Object.values(values)].join(" "));
        await wait?.();
        return `${name} ${values.id}: done`;
      },
    });
  const tools = [
    define("lookup", byId),
    define("refund", byId.extend({ percent: z.int().default(10), ...refundFields }), { needsApproval: true }, onRefund),
    define("ship", byId, {}, onShip),
    tool({ name: "ask", description: "ask", input: z.object({}), external: true }),
  ];
  const common = {
    model: "claude-sonnet-5-6",
    client,
    parallelTools: false,
    finish: z.object({ status: z.enum(["resolved", "needs_human", "impossible"]), answer: z.string() }),
  };
  const above = (child) => [...tools, child.asTool({ name: "delegate", description: "delegate" })];
  const grandchild = defineAgent({ ...common, tools });
  const child = defineAgent({ ...common, tools: above(grandchild) });
  return { agent: defineAgent({ ...common, tools: above(child), ...options }), client, effects };
}

export const WITH_CURRENCY = { refundFields: { currency: z.string().default("EUR") } };

const vote = { by: "status", samples: 3 };
const below = { vote, fallback: [{ model: OPUS, below: 1 }] };
const split = [finish(), finish("needs_human"), finish()];
const unanimous = Array(3).fill(finish("impossible"));
const json = JSON.stringify(answer("resolved"));
const long = (content) => ({ content: [content], usage: { input_tokens: 5000 } });

/** For runs with a remedy: the agent's options, and the replies of the whole run. */
export const REMEDIES = {
  vote: { vote, script: [lookup("A"), ...split] },
  below: { ...below, script: [lookup("A"), ...split, lookup("B"), ...unanimous] },
  "below-fails": { ...below, script: [...split, finish("impossible"), { status: 500 }, { status: 500 }] },
  "below-refuses": { ...below, script: [...split, { content: [], stop_reason: "refusal" }] },
  "below-waits": { ...below, script: [...split, refund("A"), ...unanimous] },
  fallback: { fallback: [{ model: OPUS, on: ["end_turn_without_finish"] }], script: ["Prose.", lookup("A"), finish()] },
  "fallback-fails": {
    fallback: [{ model: OPUS, on: ["end_turn_without_finish"] }],
    script: ["Prose.", lookup("A"), { status: 400 }],
  },
  "final-call": { exit: "final_call", script: [lookup("A"), "Done.", "No JSON.", json] },
  "final-call-after": { finalCallAfter: ["end_turn_without_finish"], script: ["Prose.", "No JSON.", json] },
  summary: {
    compact: { atTokens: 4000 },
    script: [lookup("A"), lookup("B"), long(lookup("C")), "Orders were looked up.", lookup("D"), finish()],
  },
};

const stoppedBy = (stop_reason, more) => ({ script: [lookup("A"), { content: ["Half an"], stop_reason, ...more }] });
const limitedTo = (limits) => ({ limits, script: [lookup("A"), finish()] });
const fail = () => Promise.reject(new Error("socket hang up"));

/** For each stop that is no answer and no question: the options of an agent that ends with it. */
export const STOPS = {
  end_turn_without_finish: stoppedBy("end_turn"),
  invalid_finish: { limits: { rejections: 0 }, script: [lookup("A"), finish("unheard_of")] },
  max_tokens: { maxTokens: 100, maxTokensCeiling: 100, ...stoppedBy("max_tokens") },
  refusal: stoppedBy("refusal"),
  stop_sequence: { params: { stop_sequences: ["END"] }, ...stoppedBy("stop_sequence", { stop_sequence: "END" }) },
  model_context_window_exceeded: stoppedBy("model_context_window_exceeded"),
  schema_enforcement_failed: { script: () => ({ content: ["Half an"], stop_reason: "schema_enforcement_failed" }) },
  unknown_stop_reason: stoppedBy("unheard_of"),
  max_steps: limitedTo({ steps: 1 }),
  token_budget: limitedTo({ tokens: 10 }),
  cost_budget: limitedTo({ costUsd: 0.000001 }),
  deadline: { limits: { timeMs: 500 }, script: [ship("A")], onShip: () => new Promise(() => {}) },
  stuck: { script: () => lookup("A") },
  api_error: { script: [lookup("A"), { status: 529 }] },
  callback_error: { verify: fail, script: [lookup("A"), finish()] },
};

/** An agent whose input JSON cannot hold. `inputs` lists what its `verify` has read. */
export function typedAgent(file = z.instanceof(Buffer)) {
  const inputs = [];
  const input = z.object({ at: z.date(), file });
  const verify = (_, { input }) => void inputs.push(input);
  return { inputs, ...sampleAgent({ input, prompt: () => "Refund A", verify }) };
}
export const TYPED_INPUT = { at: new Date("2026-03-01T12:00:00Z"), file: Buffer.from("receipt") };

export const approveAll = ({ pending }) => ({
  approvals: Object.fromEntries(pending.filter(({ needs }) => !needs).map(({ id }) => [id, true])),
  results: Object.fromEntries(pending.filter(({ needs }) => needs).map(({ id }) => [id, "Later."])),
});

const gistOfCall = ({ name, input, ok, notRun, edited, decidedBy, result, childCalls }) => ({
  ...{ name, input, ok, notRun, edited, decidedBy },
  result: ok ? result : undefined,
  childCalls: childCalls?.map(gistOfCall),
});

/** What a user sees of how a run went on: its end, the tools that ran, and the requests that were paid for. */
export function outcomeOf(run, { effects, client }) {
  const { stop, payload, output, confidence, votes, model, steps, calls, messages, turns } = run;
  const outcome = {
    ...{ stop, payload, output, confidence, votes, model, steps, effects },
    requests: client.requests.map((request) => `${request.model}, ${request.messages.length} messages`),
    messages: messages.length,
    turns: turns.map(({ decision, reason }) => [decision, reason].join(" ").trim()),
    calls: calls.map(gistOfCall),
  };
  return JSON.parse(JSON.stringify(outcome));
}

/** Resumes a stored record, and approves whatever it asks. `asked` lists what the reviewer was shown. */
export async function continueRecord(name, text) {
  const [kind] = name.split(".");
  const remedy = REMEDIES[kind];
  const options = remedy && { ...remedy, script: remedy.script.slice(JSON.parse(text).steps) };
  const made = sampleAgent(kind === "stop" ? { script: [finish()] } : options);
  const asked = [];
  let run = await made.agent.resume(text, kind === "stop" ? { limits: { tokens: 1e6, costUsd: 10, repeats: 10 } } : {});
  while (run.stop === "needs_approval" && asked.length < 20) {
    asked.push(...run.pending.map(({ id, name, parsedInput, via = [] }) => [id, ...via, name, parsedInput]));
    run = await made.agent.resume(JSON.stringify(run), approveAll(run));
  }
  return { asked, ...outcomeOf(run, made) };
}

export const ROWS = ["Hello", "Refund A", "Have it refunded", "Ship A", "Pass on the shipping", "Look up all"].map(
  (text, at) => ({ id: `r${at + 1}`, text }),
);
