// Whether an agent can take the files in an input. A program is told that it cannot. A customer's mail goes on without them.

import { valueAt } from "../base/json.js";
import { history } from "../base/wording.js";
import { mediaProblem } from "../model/limits.js";
import { blocksOf, isMedia } from "../record/content.js";
import { withTrueType } from "../record/image.js";
import { lineFor } from "../record/refused-media.js";
import type { Block, Message } from "../record/run.js";
import { type Media, measure } from "../record/size.js";
import { sourcesIn } from "../record/sources.js";
import { isSource } from "../record/tool-result.js";
import type { Definition } from "./definition.js";
import { BadInput, userMessage } from "./task.js";
import type { AnyOptions } from "./types.js";

/** A prompt or a file that is past one of the API's limits. */
export class PastLimit extends BadInput {}

/** @param model Stands in for the agent's own. */
export function assertFilesFit(
  { models }: Definition,
  messages: readonly Message[],
  model: string = models.names[0],
  measureFiles: typeof measure = measure,
): void {
  const files = messages.flatMap(blocksOf).filter(isMedia);
  const problem = files.length > 0 && mediaProblem(measureFiles(files).media, [model, ...models.names.slice(1)]);
  if (problem) throw new PastLimit(problem);
}

/** Without any text to quote, every payload would be rejected, and each rejection paid for. */
export function assertQuotable({ quotesItsInput }: Definition, messages: readonly Message[]): void {
  if (!quotesItsInput || sourcesIn({ messages, calls: [] }, undefined).length > 0) return;
  throw new BadInput(
    "`quotes` can be checked only against text, and this input has only PDFs or images to quote from. Give the agent the document's text, or remove `quotes`.",
  );
}

/** Throws if a run that begins with these messages is sure to fail. */
export function checkMessages(definition: Definition, messages: readonly Message[], model?: string): void {
  if (messages.length === 0) return;
  assertFilesFit(definition, messages, model);
  assertQuotable(definition, messages);
}

/** Throws for a follow-up that is sure to fail. A queue's worker does not ask this, since its job is stored already. */
export function checkFollowUp(definition: Definition, options: Pick<AnyOptions, "message" | "model">): void {
  if (options?.message !== undefined)
    assertFilesFit(definition, [userMessage(options.message, "`message`")], options.model);
}

/**
 * Puts a line in the place of each attachment that the agent cannot take. The content has not been checked yet, and
 * anything but a list of blocks comes back as it is.
 *
 * @param room How many characters of base64 the attachments may have together.
 */
export function withFilesThatFit<Content>({ models }: Definition, content: Content, room: number = Infinity): Content {
  if (!Array.isArray(content)) return content;
  let kept: readonly Media[] = [];
  return content.map((block: Block) => {
    if (!block || !isMedia(block)) return block;
    if (!isSource(block.source))
      return valueAt(block, ["source", "data"]) === "" ? lineFor(block, history.emptyAttachment) : block;
    const media = [...kept, ...measure(withTrueType(block)).media];
    const isTooLarge = media.reduce((sum, { length }) => sum + length, 0) > room;
    const problem = mediaProblem(media, models.names) ?? (isTooLarge ? history.largeAttachment : undefined);
    if (problem) return lineFor(block, problem);
    kept = media;
    return block;
  }) as Content;
}
