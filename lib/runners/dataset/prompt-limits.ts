// Finds a prompt that the API is sure to refuse, so that it is reported without being sent.

import type { Definition } from "../../core/agent/definition.js";
import { assertFilesFit, PastLimit } from "../../core/agent/input.js";
import { BadInput } from "../../core/agent/task.js";
import { plural } from "../../core/base/text.js";
import { windowOf } from "../../core/model/limits.js";
import { systemBlocks } from "../../core/record/content.js";
import type { Message } from "../../core/record/run.js";
import { type Measured, measure, mediaTokens } from "../../core/record/size.js";
import { measureFully } from "./measure.js";
import type { RowSource } from "./sources.js";
import { render } from "./template.js";
import type { DatasetOptions } from "./types.js";

type Options = Pick<DatasetOptions, "prompt" | "client" | "model" | "context">;

/** Ordinary text has fewer characters per token than this, so only a prompt that is clearly too long is rejected. */
const MOST_CHARS_PER_TOKEN = 5;

/** Returns a function that throws `PastLimit` if neither the agent's model nor any fallback can take these messages. */
export function limitChecker(
  definition: Definition,
  { client, model, context }: Options,
): (messages: Message[]) => void {
  const models = definition.models.forRun(client ?? definition.client(), model).map(({ name, tools }) => ({
    name,
    prefix: measure([...systemBlocks(definition.system(context)), ...tools]).text,
    window: windowOf(name),
  }));
  const room = Math.min(...models.map(({ prefix, window }) => window - prefix.length));
  return (messages) => {
    // Most prompts are a short text, which fits even at one token for each character.
    const text = messages.length === 1 ? messages[0]?.content : undefined;
    if (typeof text === "string" && text.length <= room) return;
    assertFilesFit(definition, messages, model, measureFully);
    // Compaction can shorten a conversation that is given as a row, but never a single message.
    if (messages.length > 1 && definition.plan.compactAt !== undefined) return;
    const prompt = measureFully(messages);
    const problems = models.map(({ name, prefix, window }) =>
      windowProblem({ ...prompt, text: prefix + prompt.text }, name, window),
    );
    const [first] = problems;
    if (first !== undefined && !problems.includes(undefined)) throw new PastLimit(first);
  };
}

/**
 * Returns a function that says which limit a row is past, going only by its files and the template. It runs none of
 * the user's code, so every row can be checked before the job starts.
 */
export function limitPreview(
  definition: Definition,
  options: Options,
): (source: RowSource) => Promise<string | undefined> {
  const { prompt } = options;
  const check = limitChecker(definition, options);
  return async ({ row, attachments }) => {
    try {
      const text = typeof prompt === "string" ? render(prompt, row) : "";
      const files = await attachments?.();
      // The cast holds because a file is an image or a document, which a user's message may hold.
      check([{ role: "user", content: files ? [...files, { type: "text", text }] : text } as Message]);
    } catch (thrown) {
      if (thrown instanceof PastLimit) return thrown.message;
      // Other problems are ignored here. The job reports them when it reaches the row, unless the row is already done.
      if (!(thrown instanceof BadInput)) throw thrown;
    }
    return undefined;
  };
}

function windowProblem({ text, media }: Measured, model: string, window: number): string | undefined {
  const tokensOf = (counted: string): number => counted.length / MOST_CHARS_PER_TOKEN + mediaTokens(media).least;
  if (tokensOf(text) <= window) return undefined;
  // A run of spaces or line breaks takes hardly more tokens than one does.
  const tokens = Math.floor(tokensOf(text.replace(/\\[nrt]/g, " ").replace(/ +/g, " ")));
  if (tokens <= window) return undefined;
  return `The prompt has at least ${plural(tokens, "token")}, and the window of ${model} holds ${window.toLocaleString("en-US")}. Shorten it, or split it into several rows.`;
}
