import { truncate } from "../base/text.js";
import { describeSpend } from "../report/format.js";
import { type TranscriptLine, toTranscript } from "../report/transcript.js";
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
    console.log(oneLine(`${line.id}, attempt ${line.attempt}: ${line.run.model}, ${describeSpend(line.run)}`));
    for (const { heading, lines } of toTranscript(line.run)) {
      console.log([`\n${paint(heading, "bold")}`, ...lines.map(toText)].join("\n"));
    }
  });
  return 0;
}

/** Every further line is indented, so that no text can pose as a heading or as another line. */
function toText({ label, text, tone }: TranscriptLine): string {
  const indented = escapeControlCharacters(text).replaceAll("\n", `\n  ${" ".repeat(LABEL_WIDTH)}`);
  return paint(`  ${oneLine(label).padEnd(LABEL_WIDTH)}${indented}`, tone);
}
