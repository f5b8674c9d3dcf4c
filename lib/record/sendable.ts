import { isBlank } from "../base/text.js";
import { blocksOf, isThinking, toolUses } from "./content.js";
import type { Block, Message } from "./run.js";

/** A reply less what the API would refuse to take back: blank text, thinking at the end, an illegal or repeated id. */
export function sendable(content: Block[], history: readonly Message[]): Block[] {
  const blocks = content.filter((block) => block.type !== "text" || !isBlank(block.text));
  const end = blocks.findLastIndex((block) => !isThinking(block)) + 1;
  const taken = new Set(toolUses(history.flatMap(blocksOf)).map(({ id }) => id));
  const earlier = taken.size;
  return blocks.slice(0, end).map((block) => {
    if (block.type !== "tool_use") return block;
    let id = block.id.replace(/[^\w-]/g, "_");
    while (!id || taken.has(id)) id += `_${history.length}_${taken.size - earlier}`;
    taken.add(id);
    return { ...block, id };
  });
}
