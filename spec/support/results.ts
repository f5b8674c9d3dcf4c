import { runDataset } from "finial/dataset";
import { sample } from "./files.ts";
import { at, finish, HUMAN, lookup, OK, shop } from "./shop.ts";

export const MARKUP = `</dd></details></style><script>document.title="run"</script><img src=x onerror="document.title='run'">\x1b[2J`;

const SCRIPTS = {
  good: [lookup(), finish()],
  corrected: [finish({ status: "escalate", answer: MARKUP }), finish(HUMAN)],
  chatty: [MARKUP],
  cut: [at("max_tokens", "Half an ans")],
  baseless: [lookup("missing"), finish(OK)],
};

/** Writes results for rows of the given kinds. Each has the gold label `Resolved`. */
export async function writeResults(out, kinds) {
  const run = ({ id }) => (id === "missing" ? Promise.reject(new Error(MARKUP)) : { id });
  const script = ({ messages }) => SCRIPTS[messages[0].content[0].text.split(" ")[0]][(messages.length - 1) / 2];
  const { agent } = shop(script, { lookup: { run }, maxTokensCeiling: 8192 });
  const rows = kinds.map((kind, at) => ({
    id: at === 0 ? MARKUP : `${kind}-${at}`,
    text: `${kind} ${MARKUP}`,
    gold: "Resolved ",
  }));
  await runDataset(agent, rows, { out, prompt: "{text}", concurrency: 1 });
  return out;
}

export const MIXED = ["good", "good", "good", "good", "corrected", "chatty", "chatty", "cut", "baseless", "good"];

const { output, ...RELEASED } = JSON.parse(sample("dataset.jsonl")).run;

/** A results line made from one that the release wrote. Without a `payload`, its run was refused. */
export function line(id, row, payload, { run, ...more } = {}) {
  const ending = payload === undefined ? { stop: "refusal" } : { stop: "finish", payload, payloadInput: payload };
  return { id: String(id), attempt: 1, ...more, row, run: { ...RELEASED, ...ending, ...run } };
}

export const toJsonLines = (lines) => lines.map((one) => `${JSON.stringify(one)}\n`).join("");
