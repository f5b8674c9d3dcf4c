import { checkShared, type Definition, demandContext, demandPrice } from "../agent/definition.js";
import { demand, demandAmount, demandCount, demandOneOf, demandOptions, demandType } from "../base/misuse.js";
import { STOPS } from "../record/run.js";
import type { DatasetOptions } from "./types.js";

const OPTIONS = "out id prompt context client concurrency limit maxCost redo signal graceMs onProgress onProblem";

export function checkOptions(definition: Definition, options: DatasetOptions): void {
  demandOptions("runDataset()", options, OPTIONS.split(" "));
  const { out, prompt, redo = [] } = options;
  demand(typeof out === "string" && out !== "", "runDataset() needs `out`, the path of the results file.");
  checkShared(options);
  demandContext(definition, options.context);
  demandType("id", options.id, "string");
  if (typeof prompt !== "function") demandType("prompt", prompt, "string");
  for (const name of ["concurrency", "limit"] as const) demandCount(name, options[name], 1);
  for (const name of ["maxCost", "graceMs"] as const) demandAmount(name, options[name]);
  for (const name of ["onProgress", "onProblem"] as const) demandType(name, options[name], "function");
  demandPrice(definition.plan, "A cost cap", options.maxCost);
  demand(Array.isArray(redo), "`redo` must be a list of stops.");
  for (const stop of redo) demandOneOf("redo", stop, STOPS);
}
