import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import Papa from "papaparse";
import { expect, test } from "vitest";
import { textOf } from "../support/docs.ts";
import { COMMAND, inRepository, launch, scratch } from "../support/files.ts";

const blocksIn = (language) =>
  Array.from(
    textOf("docs/datasets.md").matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms")),
    ([, code]) => code,
  );

test("the practice job goes from tickets to the statement in the guide, which is true of its labels", async () => {
  const at = scratch();
  mkdirSync(at("node_modules"));
  symlinkSync(inRepository(""), at("node_modules/finial"));
  symlinkSync(inRepository("node_modules/zod"), at("node_modules/zod"));
  const check = `npx finial export results.jsonl --out truth.jsonl\nnode reviewer.mjs truth.jsonl`;
  const commands = (blocksIn("sh").at(-1) + check)
    .replaceAll("npx finial", '"$NODE" "$COMMAND"')
    .replace(/^ *node /gm, '"$NODE" ');
  const ended = await launch("sh", ["-ec", `cd "$FOLDER"\n${commands}`], {
    FOLDER: at(""),
    NODE: process.execPath,
    COMMAND,
  }).ended;
  expect(ended.code, ended.stderr).toBe(0);
  expect(ended.stdout).toContain(blocksIn("text")[0]);

  const read = (name) => readFileSync(at(`practice/${name}`), "utf8").trim();
  const truth = read("truth.jsonl").split("\n").map(JSON.parse);
  const labels = Papa.parse(read("labels.csv"), { header: true }).data;
  const right = labels.filter((row, place) => row["payload.intent"] === truth[place]["payload.intent"]);
  expect(right.length).toBeGreaterThanOrEqual(285);
  expect(labels.filter(({ source }) => source === "model").length).toBeGreaterThan(50);
}, 120_000);
