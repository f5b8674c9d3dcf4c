// Turns a row into what the agent is given: its prompt, with any attached files before it.

import type { Definition } from "../../core/agent/definition.js";
import { assertQuotable } from "../../core/agent/input.js";
import { BadInput, RENDERED, renderPrompt, type Task, toTask, userMessage } from "../../core/agent/task.js";
import type { Content } from "../../core/agent/types.js";
import { CallbackError } from "../../core/base/callback.js";
import { deepEqual, isObject, valueAt } from "../../core/base/json.js";
import { assert } from "../../core/base/misuse.js";
import { isBlank, messageOf } from "../../core/base/text.js";
import { tryOrUndefined } from "../../core/base/try.js";
import { withTimeout } from "../../core/base/waiting.js";
import { blocksOf, withBlocks } from "../../core/record/content.js";
import type { Block, Message } from "../../core/record/run.js";
import { toJson } from "../../core/schema/source.js";
import { cellOf, findColumn } from "./columns.js";
import { limitChecker } from "./prompt-limits.js";
import { withoutBytes } from "./rows.js";
import type { RowSource } from "./sources.js";
import { placeholdersIn, render } from "./template.js";
import type { DatasetOptions } from "./types.js";

interface InputFields {
  readonly names: string[];
  readonly required: string[];
  /** What the schema does with a column that it does not name. */
  readonly others: "refuses" | "ignores" | "may use";
}

/** The columns that a job reads: those that every row needs and, if that can be known, the optional ones. */
export function columnsOf(
  definition: Definition,
  { prompt, id }: Pick<DatasetOptions, "prompt" | "id">,
): { needed: string[]; optional: string[] | undefined } {
  const { names, required, others } = fieldsOf(definition);
  const inPrompt = typeof prompt === "string" ? placeholdersIn(prompt) : [];
  return {
    needed: [...inPrompt, ...required, ...(id === undefined ? [] : [id])],
    optional: typeof prompt === "function" || others === "may use" ? undefined : [...names, "id"],
  };
}

/** Returns a function that makes a row's task. That throws `BadInput` for a row that the agent or the API cannot take. */
export function taskMaker(
  definition: Definition,
  options: Pick<DatasetOptions, "prompt" | "client" | "model" | "context" | "signal">,
): (source: RowSource) => Promise<Task> {
  const { prompt, context, signal } = options;
  const fields = fieldsOf(definition);
  const checkLimits = limitChecker(definition, options);
  const namesNoColumn = typeof prompt === "string" && placeholdersIn(prompt).length === 0;
  // An agent whose input has a `path` reads that file in its own `prompt`, as it does outside a dataset. That prompt may
  // redact or convert the file, so the original must not be attached beside it.
  const readsOwnFiles = prompt === undefined && fields.names.includes("path");

  async function contentOf(row: unknown, files: Block[]): Promise<Content | undefined> {
    // The cast holds because a file is an image or a document, which a user's message may hold.
    const filesAlone = files.length > 0 ? (files as Content) : undefined;
    if (prompt === undefined) return definition.input ? undefined : filesAlone;
    if (typeof prompt === "function") return prompt(row);
    const text = render(prompt, row);
    if (!isBlank(text)) return text;
    if (filesAlone) return filesAlone;
    throw new BadInput(`The prompt is empty, because \`${placeholdersIn(prompt).join("` and `")}\` is.`);
  }

  /** A job renders a prompt before the run starts, because it compares that with the stored one and checks its size. */
  async function rendered(task: Task): Promise<Task> {
    await task.input();
    if (task.messages.length > 0) return task;
    return {
      ...task,
      messages: [userMessage(await renderPrompt(definition, task.input, { context, signal }), RENDERED)],
    };
  }

  return async ({ row, attachments, isDocument }) => {
    assert(
      attachments || !namesNoColumn,
      "The prompt names no column, so every row would get the same prompt. Name one in braces, as in {column}.",
    );
    assert(
      attachments || definition.input || prompt !== undefined || !isObject(row),
      "The rows are objects, but there is no prompt to turn them into text. Give a prompt such as '{text}', or give the agent `input` and `prompt`.",
    );
    const files = isDocument && readsOwnFiles ? [] : ((await attachments?.()) ?? []);
    async function make(): Promise<Task> {
      const content = await contentOf(row, files);
      // For an agent without an `input` schema, a `prompt` function may also return a whole conversation.
      const isConversation = !definition.input && Array.isArray(content) && content.some((item) => item?.role);
      const input = definition.input ? asInput(row, fields) : (content ?? row);
      return rendered(toTask(definition, input, isConversation ? undefined : content));
    }
    const task = await withTimeout(definition.limits.timeMs ?? Infinity, make(), signal).then(
      (made) => withFiles(made, files),
      (thrown) => {
        if (thrown instanceof BadInput || signal?.aborted) throw thrown;
        const cause = thrown instanceof CallbackError ? thrown.cause : thrown;
        throw new BadInput(`The prompt threw: ${messageOf(cause)}`, { cause });
      },
    );
    assertQuotable(definition, task.messages);
    checkLimits(task.messages);
    return task;
  };
}

/** Turns a row into the agent's input. Columns match the schema's fields in any case, and get the schema's spelling. */
function asInput(row: unknown, { names, others }: InputFields): unknown {
  if (!isObject(row) || names.length === 0) return row;
  const declared = names.filter((name) => findColumn(row, name)).map((name) => [name, cellOf(row, name)]);
  return { ...(others !== "refuses" && Object(withoutBytes(row))), ...Object.fromEntries(declared) };
}

/**
 * Adds files before the prompt's text, where models read them best. A file already in the prompt is not added twice.
 */
function withFiles(task: Task, files: Block[]): Task {
  const last = task.messages.at(-1);
  const added = files.filter((file) => !includesBlock(last, file));
  if (!last || added.length === 0) return task;
  return { ...task, messages: task.messages.with(-1, withBlocks(last, [...added, ...blocksOf(last)])) };
}

/** Whether the message holds this file, perhaps with a title or a cache mark of its own. */
export function includesBlock(message: Message | undefined, file: Block): boolean {
  return blocksOf(message).some((block) => deepEqual(valueAt(block, ["source"]), valueAt(file, ["source"])));
}

/** How much memory the task's images and documents take. */
export function fileBytesOf({ messages }: Task): number {
  const contents = messages.flatMap(blocksOf).map((block) => valueAt(block, ["source", "data"]));
  return contents.reduce<number>((sum, data) => sum + (typeof data === "string" ? data.length : 0), 0);
}

function fieldsOf({ input }: Definition): InputFields {
  if (!input) return { names: [], required: [], others: "ignores" };
  // An `input` schema need not have a JSON form. Its columns must then be spelt as it spells them.
  const schema = tryOrUndefined(() => toJson(input));
  const names = Object.keys(valueAt(schema, ["properties"]) ?? {});
  const [required, additional] = [valueAt(schema, ["required"]), valueAt(schema, ["additionalProperties"])];
  const isOpen = names.length === 0 || Boolean(additional);
  return {
    names,
    required: Array.isArray(required) ? required : [],
    others: additional === false ? "refuses" : isOpen ? "may use" : "ignores",
  };
}
