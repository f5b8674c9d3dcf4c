import { expect, test } from "vitest";
import { textOf } from "../support/docs.ts";
import { finial } from "../support/files.ts";

const SECTIONS = new Map(
  textOf("docs/command.md")
    .split(/^## /m)
    .map((text) => [text.split("\n")[0], text]),
);
const COMMANDS = [...SECTIONS.keys()].flatMap((title) => /^finial (\w+)$/.exec(title)?.[1] ?? []);

const found = (text, pattern) => Array.from(text.matchAll(pattern), ([, match]) => match);

test("the reference has a section for every command", async () => {
  const { stdout } = await finial(["--help"]);
  expect(COMMANDS).toEqual([...new Set(found(stdout, /^ {2}finial (\w+)/gm))]);
});

test.each(COMMANDS)(
  "the reference has each flag of finial %s once, with a default, and its exit codes",
  async (name) => {
    const { stdout: help } = await finial([name, "--help"]);
    const own = SECTIONS.get(`finial ${name}`);
    const scoring = SECTIONS.get("Saying what is right");
    const reading = name === "export" ? "" : SECTIONS.get("# The command");
    const text = own + reading + (scoring.includes(`\`${name}\``) ? scoring : "");
    const documented = found(text, /^\| `(--[\w-]+)[^|]*\| [^|]+ \| [^|]+ \|$/gm);
    const flagLines = help.split("\n").filter((line) => line.startsWith("  --"));
    expect(documented.toSorted()).toEqual([...new Set(found(flagLines.join("\n"), /(--[a-z][\w-]*)/g))].toSorted());

    const codes = [...found(help.split("Exit:")[1] ?? "", /\b(\d+) /g), ...found(help, /exit with (\d+)/g)];
    expect(found(SECTIONS.get("Exit codes"), /^\| (\d+) \|/gm)).toEqual(expect.arrayContaining(codes));
  },
);
