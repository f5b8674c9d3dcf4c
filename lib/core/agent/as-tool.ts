// An agent as another agent's tool. Its run is stored inside its parent's, so it can pause and go on with it.

import { checkOptions, is } from "../base/options.js";
import { runLoop } from "../loop/loop.js";
import { linkOf, storingDriver } from "../loop/session/parent.js";
import { CHILD_AGENT, type ToolContext } from "../loop/session/plan.js";
import type { Run } from "../record/run.js";
import type { Schema } from "../schema/standard.js";
import { contextOf } from "./context.js";
import { childrenOf, type DefinedChild, type Definition } from "./definition.js";
import { prepareResume } from "./resume.js";
import { prepareStart } from "./start.js";
import { type Task, toTask } from "./task.js";
import { type Tool, tool } from "./tool.js";

/** The tool's input for an agent that takes text. It is written out, so that the main import needs no schema library. */
const TEXT_TASK: Schema<{ task: string }> = {
  "~standard": {
    version: 1,
    vendor: "finial",
    validate(value) {
      const { task } = Object(value);
      const isText = typeof task === "string" && task.trim() !== "";
      return isText ? { value: { task } } : { issues: [{ path: ["task"], message: "must be text, and not blank" }] };
    },
    jsonSchema: { input: () => ({ type: "object", properties: { task: { type: "string" } }, required: ["task"] }) },
  },
};

/** The agents that are this agent's tools, each followed by its own. */
export function descendantsOf(definition: Definition): Definition[] {
  return childrenOf(definition).flatMap(([, child]) => [child, ...descendantsOf(child)]);
}

export function asTool(definition: Definition, options: Pick<Tool, "name" | "description">): Tool {
  checkOptions("asTool()", options, { name: is.anything, description: is.anything });
  const { plan, input = TEXT_TASK, needsContext } = definition;

  /** The tool's schema has parsed the input already. */
  function taskOf(value: unknown, json: unknown): Task {
    return definition.input ? { messages: [], input: async () => value, json } : toTask(definition, Object(value).task);
  }

  const child: DefinedChild = {
    definition,
    plan,
    async run(about, { value, input: json }, stored) {
      const link = linkOf(about);
      const own = { parent: about, context: about.context };
      const mode = { driver: link && storingDriver(link) };
      const launch = stored
        ? prepareResume(definition, stored, {}, own, mode)
        : prepareStart(definition, taskOf(value, json), own, mode);
      link?.adopt(launch.state);
      return runLoop(launch);
    },
  };

  /** The loop runs `child` itself. This function serves a tool that wraps it, and runs an ordinary child agent. */
  async function run(value: unknown, about: ToolContext): Promise<Run> {
    return runLoop(prepareStart(definition, taskOf(value, value), { parent: about, context: about.context }, {}));
  }

  return tool({
    ...options,
    input,
    ...(needsContext && { context: contextOf() }),
    run: Object.assign(run, { [CHILD_AGENT]: child }),
  });
}
