// Holds lib/ to the order in docs/architecture.md. Biome's rule against cycles is set to count type imports too.

import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { expect, test } from "vitest";

/** A folder may import only from those in the lines below its own. */
const LAYERS = [
  ["command/", "mcp/", "testing/", "index.", "dataset."],
  ["data/report/"],
  ["data/review/"],
  ["data/export/"],
  ["data/scoring/"],
  ["data/tables/"],
  ["runners/dataset/", "runners/queue/", "runners/conversations/", "runners/batch/"],
  ["runners/journal/"],
  ["core/agent/", "core/evaluation/"],
  ["core/loop/"],
  ["core/loop/recovery/"],
  ["core/loop/calls/"],
  ["core/loop/trust/"],
  ["core/loop/step/"],
  ["core/loop/session/"],
  ["core/model/"],
  ["core/record/"],
  ["core/schema/", "core/quotes/"],
  ["core/base/"],
];

const folderOf = (file) => LAYERS.flat().findLast((folder) => file.startsWith(folder));
const depthOf = (file) => LAYERS.findIndex((folders) => folders.includes(folderOf(file)));

const files = readdirSync("lib", { recursive: true })
  .map((file) => file.replaceAll("\\", "/"))
  .filter((file) => file.endsWith(".ts") || file.endsWith(".tsx"));
const imports = files.flatMap((from) =>
  Array.from(readFileSync(`lib/${from}`, "utf8").matchAll(/(?:from |import\()"([^"\s]+)"/g), ([, name]) => ({
    from,
    to: name.startsWith(".") ? posix.join(posix.dirname(from), name) : undefined,
    name,
  })),
);

test("every file has its place, and imports point one way", () => {
  expect(files.filter((file) => !folderOf(file))).toEqual([]);
  const upwards = imports.filter(
    ({ from, to }) => to && folderOf(to) !== folderOf(from) && depthOf(to) <= depthOf(from),
  );
  expect(upwards.map(({ from, to }) => `${from} imports ${to}`)).toEqual([]);
});

test("the core and conversations load nothing from node:", () => {
  const portable = imports.filter(({ from }) => /^(core|runners\/conversations)\//.test(from));
  expect(portable.length).toBeGreaterThan(100);
  expect(portable.filter(({ name }) => name.startsWith("node:"))).toEqual([]);
});
