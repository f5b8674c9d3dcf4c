import { assert } from "../base/misuse.js";
import type { Rules } from "../base/options.js";
import { checkOptions, is, rule } from "../base/options.js";
import { shared } from "../base/shared.js";
import { CHILD_AGENT, type PlannedTool, type ToolContext } from "../loop/session/plan.js";
import { TOOL_NAME } from "../record/sendable.js";
import { toContract } from "../schema/contract.js";
import type { OutputOf, Schema } from "../schema/standard.js";
import type { ContextType } from "./context.js";

interface ToolBase<Name extends string, S extends Schema> {
  /** Letters, digits, `_` and `-`; at most 128. */
  readonly name: Name;
  /** What the tool does and when to use it, for the model. */
  readonly description: string;
  /** The schema of the tool's input. A call that fails it goes back to the model, and does not run. */
  readonly input: S;
  /** The model is shown the start and the end of a longer result. It overrides the agent's. */
  readonly maxResultChars?: number;
  /** Meant to be called over and over with the same result, so it never makes a run `stuck`. */
  readonly polling?: boolean;
  /** The model is not shown this tool until it finds it with the API's tool search. */
  readonly deferLoading?: boolean;
}

/** A tool that a person, a browser or a webhook answers. Its call ends the run, and `resume` takes the result. */
export interface ExternalTool<Name extends string = string, S extends Schema = Schema, Result = unknown>
  extends ToolBase<Name, S> {
  /** The tool has no `run`. A call of it waits until `resume` is given its result. */
  readonly external: true;
  /** What the model reads of the result. */
  toModel?(result: Result): unknown;
}

/** A function that the model may call. Made by `tool`. */
export interface Tool<Name extends string = string, S extends Schema = Schema, Result = unknown, Context = unknown>
  extends ToolBase<Name, S> {
  /**
   * Returns text, content blocks or any JSON value. The model reads a throw as an error, and the run goes on. If a person
   * approved the call, a throw leaves its outcome unknown, unless it is a `NoEffectError`.
   */
  run(input: OutputOf<S>, about: ToolContext<Context>): Result | Promise<Result>;
  /** What the model reads of a result. `calls` keeps what `run` returned, and any error that this throws. */
  toModel?(result: NoInfer<Result>): unknown;
  /** Set this to `true`, and leave out `run`, for a tool that is answered from outside the run. */
  readonly external?: false;
  /** From `contextOf`. A run of an agent that has this tool must then be given that context. */
  readonly context?: ContextType<Context>;
  /** After this long the call's signal aborts, and its outcome is unknown. If a person approved it, a person settles that. */
  readonly timeoutMs?: number;
  /** Safe to run twice under one `idempotencyKey`. A call whose outcome is unknown is tried again. */
  readonly idempotent?: boolean;
  /** Ends the run with `needs_approval` before the call runs; `agent.resume` takes the decision. */
  readonly needsApproval?: boolean | ApprovalRule<OutputOf<S>, Context>;
}

/** A `Tool` whose callbacks are properties, so that TypeScript refuses one that asks for a field which the schema lacks. */
interface ToolOptions<Name extends string, S extends Schema, Result, Context> extends Tool<Name, S, Result, Context> {
  run: (input: NoInfer<OutputOf<S>>, about: ToolContext<Context>) => Result | Promise<Result>;
  toModel?: (result: NoInfer<Result>) => unknown;
  readonly needsApproval?:
    | boolean
    | ((input: NoInfer<OutputOf<S>>, about: Omit<ToolContext<Context>, "signal">) => boolean | Promise<boolean>);
}

// The rule is declared as a method. TypeScript compares a method's parameters loosely, so any tool fits the plain
// `Tool` type.
type ApprovalRule<Input, Context> = {
  rule(input: Input, about: Omit<ToolContext<Context>, "signal">): boolean | Promise<boolean>;
}["rule"];

export function toolName(value: unknown, name: string): void {
  assert(
    value === undefined || (typeof value === "string" && TOOL_NAME.test(value)),
    `\`${name}\` must be 1 to 128 letters, digits, _ or -, not ${JSON.stringify(value)}.`,
  );
}

const EXTERNAL_OPTIONS: Rules = {
  name: is.required("a `name`", toolName),
  description: is.required("a `description` for the model", is.string),
  input: is.anything,
  external: is.boolean,
  toModel: is.function,
  maxResultChars: is.count(1),
  polling: is.boolean,
  deferLoading: is.boolean,
};

const OPTIONS: Rules = {
  ...EXTERNAL_OPTIONS,
  run: is.required("a `run` function, or `external: true`", is.function),
  context: is.anything,
  timeoutMs: is.amount,
  idempotent: is.boolean,
  needsApproval: rule("a boolean or a function", (value) => typeof value === "boolean" || typeof value === "function"),
};

// This map is shared between copies of finial, because before Zod 4.1.13 only the copy of Zod that made a schema knows
// its descriptions.
const planned = shared("tools", () => new WeakMap<object, PlannedTool>());

/**
 * Defines a tool that is answered from outside the run.
 *
 * @example
 * const askCustomer = tool({ name: "ask", description: "Ask the customer.", input: Question, external: true });
 */
export function tool<const Name extends string, S extends Schema, Result = unknown>(
  options: ExternalTool<Name, S, Result>,
): ExternalTool<Name, S, Result>;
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
  options: ToolOptions<Name, S, Result, Context>,
): Tool<Name, S, Result, Context>;
export function tool(options: Tool | ExternalTool): Tool | ExternalTool {
  const definition = Object.freeze({ ...options });
  planned.set(definition, planTool(definition));
  return definition;
}

export function planTool(definition: Tool | ExternalTool): PlannedTool {
  const known = planned.get(definition);
  if (known) return known;
  const { name, input, external } = definition;
  const prefix = typeof name === "string" ? `${name}.` : "";
  checkOptions(external ? "An external tool" : "tool()", definition, external ? EXTERNAL_OPTIONS : OPTIONS, prefix);
  return {
    ...definition,
    child: external ? undefined : Reflect.get(definition.run, CHILD_AGENT),
    contract: toContract(input, `The \`input\` of tool ${name}`),
  };
}
