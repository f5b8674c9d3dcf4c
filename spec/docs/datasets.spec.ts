import { readFileSync, symlinkSync } from "node:fs";
import Papa from "papaparse";
import { expect, test } from "vitest";
import { codeOf } from "../support/docs.ts";
import { COMMAND, inRepository, launch, linesOf, scratch } from "../support/files.ts";

test("the commands in the docs go from a dry run to exported labels", async () => {
  const at = scratch();
  symlinkSync(inRepository("examples"), at("examples"));
  const commands = codeOf("docs/datasets.md", "sh").replaceAll("npx finial", '"$NODE" "$COMMAND"');
  const env = { FOLDER: at(""), NODE: process.execPath, COMMAND };
  const { code, stdout, stderr } = await launch("sh", ["-ec", `cd "$FOLDER"\n${commands}`], env).ended;

  expect(code, stderr).toBe(0);
  expect(stdout).toContain("12 rows would run on claude-haiku-5-5.");
  expect(stderr.match(/\d+ run in/g)).toEqual(["4 run in", "8 run in", "12 run in"]);
  expect(stdout).toMatch(/^q4\tfinish\timpossible\t/m);
  expect(stdout).toMatch(/could be chance.*Fixed +2 rows.*Broken +1 row/s);
  expect(readFileSync(at("report.html"), "utf8")).toContain("q4");

  const exported = Papa.parse(readFileSync(at("labels.csv"), "utf8"), { header: true, skipEmptyLines: true }).data;
  const statuses = new Map(linesOf(at("second.jsonl")).map(({ id, run }) => [id, run.payload.status]));
  expect(exported.map((row) => [row.id, row["payload.status"]])).toEqual(
    Array.from({ length: 12 }, (_, index) => [`q${index + 1}`, statuses.get(`q${index + 1}`)]),
  );
}, 120_000);
