import type { output } from "zod/v4/core";
import { assert } from "../base/misuse.js";
import type { Client } from "../model/client.js";
import { parseRun } from "../record/parse.js";
import { type Call, type FinishedRun, hasPayload, type Run } from "../record/run.js";
import type { InputOf, OutputOf, Schema } from "../schema/standard.js";
import { asTool } from "./as-tool.js";
import { type Definition, define } from "./definition.js";
import { checkFollowUp, checkMessages } from "./input.js";
import { restore, resume } from "./resume.js";
import { start } from "./start.js";
import { toStream } from "./stream.js";
import { toTask } from "./task.js";
import type { Agent, AgentOptions, AnyOptions, AnyTool, CallOf, ContextOf, Conversation } from "./types.js";
import { UnfinishedRunError } from "./unfinished.js";

// The symbol is a registered one, because the command may load an agent that was defined by another copy of finial.
const DEFINITION = Symbol.for("finial.definition");

/**
 * Defines an agent. Its schemas are converted and its options checked here, once, before any money is spent.
 *
 * @throws For a wrong option, naming it and the fix.
 * @example
 * const triage = defineAgent({
 *   model: "claude-sonnet-5-6",
 *   tools: [lookupOrder],
 *   finish: z.object({ status: z.enum(["resolved", "needs_human"]), answer: z.string() }),
 * });
 * const run = await triage.run("Where is order A1?");
 * if (run.stop === "finish") console.log(run.payload.status);
 */
export function defineAgent<
  Finish extends Schema | undefined = undefined,
  Input extends Schema | undefined = undefined,
  const Tools extends readonly AnyTool[] = [],
  Context = unknown,
  C extends Client = Client,
  Samples extends number = never,
>(
  options: AgentOptions<Finish, Input, Tools, Context, C, Samples>,
): Agent<
  // These three are one type, as Standard Schema, Zod 4 and Zod 3 spell it. While `Finish` is generic, TypeScript
  // cannot see that they are one.
  OutputOf<Finish> & output<Finish> & (Finish & { _output: unknown })["_output"],
  Input extends Schema ? InputOf<Input> : Conversation,
  ContextOf<Context, Tools>,
  CallOf<Tools[number]>,
  | (OutputOf<Finish> & output<Finish> & (Finish & { _output: unknown })["_output"])
  // Text if there is no `finish`. A conditional type would stay unresolved for a generic one.
  | { undefined: string }[`${Finish & undefined}`],
  [Samples] extends [never] ? unknown : Required<Pick<FinishedRun, "confidence" | "votes">>,
  // This is `InputOf` written out. For a generic `Finish`, a user's declaration file would have to name that type.
  Finish extends Schema ? NonNullable<Finish["~standard"]["types"]>["input"] : unknown
>;
export function defineAgent(options: AgentOptions): Agent<unknown, unknown, unknown, Call> {
  const definition = define(options);

  async function run(input: unknown, options: AnyOptions = {}, streaming: boolean = false): Promise<Run> {
    const task = toTask(definition, input);
    checkMessages(definition, task.messages, options?.model);
    return start(definition, task, options, { streaming });
  }

  async function goOn(from: unknown, options: AnyOptions = {}, streaming: boolean = false): Promise<Run> {
    checkFollowUp(definition, options);
    return resume(definition, from, options, { streaming });
  }

  const agent: Agent<unknown, unknown> = {
    run: (input, options) => run(input, options),
    async invoke(input, options) {
      // `rows.map(agent.invoke)` passes an index here.
      const result = await run(input, typeof options === "number" ? {} : options);
      if (hasPayload(result)) return result.payload;
      if (result.stop === "end_turn") return result.output;
      throw new UnfinishedRunError(result);
    },
    stream: (input, options) => toStream(options ?? {}, (listening) => run(input, listening, true)),
    resumeStream: (from, options) => toStream(options ?? {}, (listening) => goOn(from, listening, true)),
    resume: (from, options) => goOn(from, options),
    parse: async (json) => restore(definition, parseRun(json)),
    // The tool's name and types are known only to the caller.
    asTool: (options) => asTool(definition, options) as never,
  };
  return Object.assign(agent, { [DEFINITION]: definition });
}

/** How the dataset and queue drivers reach an agent's client, price and input schema. */
export function definitionOf(agent: unknown, owner: string): Definition {
  const definition: Definition | undefined = Reflect.get(Object(agent), DEFINITION);
  assert(definition, `${owner} must be an agent made by defineAgent().`);
  return definition;
}
