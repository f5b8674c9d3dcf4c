// Checks and converts the options that tell which payloads to trust: `vote`, `quotes`, and a fallback's `below`.

import { valueAt } from "../base/json.js";
import { assert } from "../base/misuse.js";
import { isMapOrSet } from "../base/shared.js";
import type { Plan } from "../loop/session/plan.js";
import type { Contract } from "../schema/contract.js";
import { outputFields, setMaker, whyNoText } from "../schema/paths.js";
import { fallbacksOf, isOwnTool } from "./options.js";
import type { AgentOptions } from "./types.js";

/** Request fields, of the APIs and of local servers, with the values at which a model always picks its likeliest token. */
const GREEDY_SETTINGS: Record<string, (value: number) => boolean> = {
  temperature: (value) => value <= 0.01,
  top_p: (value) => value <= 0.1,
  top_k: (value) => value === 1,
  min_p: (value) => value >= 1,
  do_sample: (value) => value === 0,
};

export function planVote(options: AgentOptions, contract: Contract | undefined): Plan["vote"] {
  const { vote, finish } = options;
  for (const [index, { below }] of fallbacksOf(options).entries()) {
    assert(
      vote || below === undefined,
      `\`fallback[${index}].below\` compares a vote's confidence. Add \`vote\`, or remove it.`,
    );
  }
  if (vote === undefined || !finish || !contract) return undefined;

  const { by, samples } = vote;
  assert(
    !hasServerTools(options),
    "`vote` sends a request again, so the API's server tools would run again. Remove one of them.",
  );
  for (const params of allParams(options)) {
    for (const [name, isGreedy] of Object.entries(GREEDY_SETTINGS)) {
      const value = valueAt(params, [name]) ?? Number.NaN;
      assert(
        !isGreedy(Number(value)),
        `With \`${name}: ${value}\` every sample of a \`vote\` would agree, right or wrong. Remove that setting.`,
      );
    }
  }
  if (typeof by === "function")
    return { samples, by: async (payload) => sortedIfSet(await by(payload)), comparable: (value) => value };
  const fields = checkedFields(by, outputFields(finish, contract));
  const withSets = setMaker(contract);
  return {
    samples,
    by: (payload) => (typeof by === "string" ? Object(payload)[by] : fields.map((field) => Object(payload)[field])),
    fields,
    comparable: (value) => fields.map((field, at) => withSets(Array.isArray(by) ? Object(value)[at] : value, field)),
  };
}

/** JSON has no sets, and would keep the order in which the members were added. */
function sortedIfSet(value: unknown): unknown {
  return isMapOrSet(value) ? [...value].sort() : value;
}

function allParams(options: AgentOptions): unknown[] {
  return [options, ...fallbacksOf(options)].map(({ params }) => params);
}

function hasServerTools(options: AgentOptions): boolean {
  return (
    !(options.tools ?? []).every(isOwnTool) || allParams(options).some((params) => valueAt(params, ["mcp_servers"]))
  );
}

/** Whether a tool could give text that a quote may come from. A child agent's words are no source. */
export function mayFetchText(options: AgentOptions, { tools }: Plan): boolean {
  return hasServerTools(options) || [...tools.values()].some(({ child }) => !child);
}

/** @param known The payload's fields, if they can be told from the schema. */
function checkedFields(by: unknown, known: string[] | undefined): string[] {
  const fields: unknown[] = [by].flat();
  assert(
    fields.length > 0 && fields.every((field) => typeof field === "string"),
    "`vote.by` must be a field of the payload, a list of fields, or a function of the payload.",
  );
  for (const field of fields) {
    assert(
      !known || known.includes(field),
      `\`vote.by\` names \`${field}\`, and the payload has only ${known?.join(", ")}. For a nested field, give a function.`,
    );
  }
  return fields;
}

export function planQuotes({ quotes }: AgentOptions, contract: Contract | undefined): Plan["quotes"] {
  if (quotes === undefined || !contract) return undefined;
  const paths = [...new Set(quotes)].map((path) => path.split("."));
  for (const path of paths) {
    const fault = whyNoText(contract, path);
    assert(!fault, `\`quotes\` names \`${path.join(".")}\`, but in the \`finish\` schema ${fault}.`);
  }
  return paths.length > 0 ? paths : undefined;
}

/** What these options add to a dataset's digest of the agent. It is empty for an agent that has none of them. */
export function trustSettings(options: AgentOptions): unknown[] {
  const { vote, quotes = [] } = options;
  const thresholds = fallbacksOf(options).flatMap(({ model, below }) => (below === undefined ? [] : [[model, below]]));
  // White space is left out, so that formatting a function anew does not make it another agent's.
  const by = typeof vote?.by === "function" ? String(vote.by).replace(/\s+/g, "") : vote?.by;
  return vote || quotes.length > 0 ? [{ by, samples: vote?.samples, quotes, thresholds }] : [];
}
