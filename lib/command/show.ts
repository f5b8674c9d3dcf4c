import { truncate } from "../base/text.js";
import { spendOf } from "../report/figures.js";
import { narrate, type Remark } from "../report/narration.js";
import { parse } from "./arguments.js";
import { withResults } from "./files.js";
import { escapeControlCharacters, oneLine, paint } from "./terminal.js";

export const help = `finial show RESULTS ID [--json]

Prints the last run of one row, turn by turn.

  --json   print the stored line instead`;

const LABEL_WIDTH = 11;

export async function run(args: string[]): Promise<number> {
  const { RESULTS, ID, json } = parse(args, ["RESULTS", "ID"], { json: { type: "boolean" } });
  await withResults(RESULTS, (results) => {
    const entry = results.entries.get(ID);
    if (!entry) {
      const some = [...results.entries.keys()].slice(0, 3).join(", ");
      throw new Error(
        `${RESULTS} has no row with the id "${ID}".${some && ` Its first ids are ${truncate(some, 200)}.`}`,
      );
    }
    const line = results.read(entry);
    if (json) return console.log(escapeControlCharacters(JSON.stringify(line, null, 2)));
    console.log(oneLine(`${line.id}, attempt ${line.attempt}: ${line.run.model}, ${spendOf(line.run)}`));
    for (const { heading, remarks } of narrate(line.run)) {
      console.log([`\n${paint(heading, "bold")}`, ...remarks.map(toText)].join("\n"));
    }
  });
  return 0;
}

/** Every further line is indented, so that no text can pose as a heading or as another remark. */
function toText({ label, text, tone }: Remark): string {
  const indented = escapeControlCharacters(text).replaceAll("\n", `\n  ${" ".repeat(LABEL_WIDTH)}`);
  return paint(`  ${oneLine(label).padEnd(LABEL_WIDTH)}${indented}`, tone);
}
