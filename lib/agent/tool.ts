import { assert, assertAmount, assertOptions, assertType } from "../base/misuse.js";
import type { PlannedTool, ToolContext } from "../loop/plan.js";
import { TOOL_NAME } from "../record/sendable.js";
import { toContract } from "../schema/contract.js";
import type { OutputOf, Schema } from "../schema/standard.js";
import type { ContextType } from "./context.js";

/** A function that the model may call. Made by `tool`. */
export interface Tool<Name extends string = string, S extends Schema = Schema, Result = unknown, Context = unknown> {
  /** Letters, digits, `_` and `-`; at most 128. */
  readonly name: Name;
  /** What the tool does and when to use it, for the model. */
  readonly description: string;
  /** Checked like a payload before `run` sees it. */
  readonly input: S;
  /** Returns text, content blocks or any JSON value. A throw becomes an error result, and the run goes on. */
  run(input: OutputOf<S>, about: ToolContext<Context>): Result | Promise<Result>;
  /** From `contextOf`. A run of an agent that has this tool must then be given that context. */
  readonly context?: ContextType<Context>;
  /** After this long the call's signal aborts, and the model is told that the outcome is unknown. */
  readonly timeoutMs?: number;
  /** Safe to run twice, so a call that a crash cut short is run again on `resume`. */
  readonly idempotent?: boolean;
  /** Meant to be called over and over with the same result, so it never makes a run `stuck`. */
  readonly polling?: boolean;
  /** The model is not shown this tool until it finds it with the API's tool search. */
  readonly deferLoading?: boolean;
  /** Ends the run with `needs_approval` before the call runs; `agent.resume` takes the decision. */
  readonly needsApproval?: boolean | ApprovalRule<OutputOf<S>, Context>;
}

// Through a method, whose parameters TypeScript compares loosely, so that any tool fits the plain `Tool` type.
type ApprovalRule<Input, Context> = {
  rule(input: Input, about: Omit<ToolContext<Context>, "signal">): boolean | Promise<boolean>;
}["rule"];

const OPTIONS = [
  "name",
  "description",
  "input",
  "run",
  "context",
  "timeoutMs",
  "idempotent",
  "polling",
  "deferLoading",
  "needsApproval",
];

const planned = new WeakMap<object, PlannedTool>();

/**
 * Defines a tool.
 *
 * @throws If an option is wrong, or the schema cannot be told to the model.
 * @example
 * const lookupOrder = tool({
 *   name: "lookup_order",
 *   description: "Find an order by its id.",
 *   input: z.object({ id: z.string() }),
 *   run: ({ id }, { signal }) => orders.find(id, { signal }),
 * });
 */
export function tool<const Name extends string, S extends Schema, Result, Context = unknown>(
  options: Tool<Name, S, Result, Context>,
): Tool<Name, S, Result, Context> {
  assertOptions("tool()", options, OPTIONS);
  const definition = Object.freeze({ ...options });
  planned.set(definition, planTool(definition));
  return definition;
}

export function planTool(definition: Tool): PlannedTool {
  const known = planned.get(definition);
  if (known) return known;
  const { name, description, input, run, timeoutMs, idempotent, polling, needsApproval } = definition;
  assertToolName("A tool's `name`", name);
  assert(typeof description === "string", `Tool ${name} needs a \`description\` for the model.`);
  assert(typeof run === "function", `Tool ${name} needs a \`run\` function.`);
  assertAmount(`${name}.timeoutMs`, timeoutMs);
  assertType(`${name}.idempotent`, idempotent, "boolean");
  assertType(`${name}.polling`, polling, "boolean");
  assertType(`${name}.deferLoading`, definition.deferLoading, "boolean");
  if (typeof needsApproval !== "function") assertType(`${name}.needsApproval`, needsApproval, "boolean");
  return { ...definition, contract: toContract(input, `The \`input\` of tool ${name}`) };
}

export function assertToolName(owner: string, name: unknown): void {
  assert(
    typeof name === "string" && TOOL_NAME.test(name),
    `${owner} must be 1 to 128 letters, digits, _ or -, not ${JSON.stringify(name)}.`,
  );
}
