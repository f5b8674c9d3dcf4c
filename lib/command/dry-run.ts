import { number, plural, truncate } from "../core/base/text.js";
import { blocksOf } from "../core/record/content.js";
import { dollars } from "../data/report/format.js";
import { escapeControlCharacters, oneLine } from "../data/report/terminal.js";
import { type DryRun, LONG_TURN } from "../runners/dataset/dry-run.js";

const PROMPT_LENGTH = 1000;

export function describeDryRun(
  { model, counts, firstRows, mostSteps, extraSamples, costUsd, meanCostUsd }: DryRun,
  isBatched: boolean,
): string {
  const prompts = firstRows.map(({ id, task }) => {
    const text = task.messages
      .flatMap(blocksOf)
      .map((block) => (block.type === "text" ? block.text : `(${block.type})`));
    // Indented, so that no prompt can pose as a line of this report.
    return `The prompt of ${oneLine(id)}:\n${escapeControlCharacters(truncate(text.join("\n"), PROMPT_LENGTH)).replace(/^/gm, "  ")}\n`;
  });
  // A batch halves the price, but a request in it that misses the cache pays twice the price to write its input there.
  const [low, high] = costUsd ? [dollars(isBatched ? costUsd[0] / 2 : costUsd[0]), dollars(costUsd[1])] : [];
  const samples = extraSamples > 0 ? `, and ${extraSamples} more for the vote` : "";
  return [
    ...prompts,
    [
      `${plural(counts.toRun, "row")} would run on ${oneLine(model)}`,
      counts.done > 0 && `${number(counts.done)} done already`,
      counts.problems > 0 && `${number(counts.problems)} cannot be run`,
    ]
      .filter(Boolean)
      .join("; ")
      .concat("."),
    costUsd
      ? `Estimated cost: ${low} to ${high}, from one short reply a row to ${mostSteps} of ${number(LONG_TURN.reply)} tokens${samples}. Fallbacks and child agents are extra.`
      : "The cost is unknown, since the model has no price. Give the agent `prices`.",
    meanCostUsd === undefined
      ? "For a closer figure, run a sample first with --sample, and then --dry-run again."
      : `At the mean cost of the rows that this agent has run: ${dollars(meanCostUsd * counts.toRun)}.`,
    "Nothing was sent or written.",
  ].join("\n");
}
