import { descendantsOf } from "../../core/agent/as-tool.js";
import { assertContext, type Definition } from "../../core/agent/definition.js";
import { assertPrices } from "../../core/agent/models.js";
import { RUN_OPTIONS } from "../../core/agent/options.js";
import { checkOptions as checkEach, is, rule } from "../../core/base/options.js";
import { REDO_KINDS } from "../journal/redo.js";
import type { DatasetOptions } from "./types.js";

const OPTIONS = {
  out: is.required("`out`, the path of the results file", is.text),
  id: is.string,
  prompt: rule("a string or a function", (value) => typeof value === "string" || typeof value === "function"),
  context: is.anything,
  client: RUN_OPTIONS.client,
  concurrency: is.count(1),
  limit: is.count(1),
  maxCost: is.amount,
  redo: is.someOf(REDO_KINDS),
  prune: is.boolean,
  signal: is.signal,
  graceMs: is.amount,
  onProgress: is.function,
  onProblem: is.function,
  model: is.text,
  sample: is.count(1),
  seed: is.count(0),
};

export function checkOptions(definition: Definition, options: DatasetOptions): void {
  checkEach("runDataset()", options, OPTIONS);
  assertContext(definition, options.context);
  assertPrices(definition, "A cost cap", options.maxCost, options.model);
  for (const child of descendantsOf(definition)) assertPrices(child, "A cost cap", options.maxCost);
}
