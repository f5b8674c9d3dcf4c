// Node spends most of an import opening files, so lib/ is published as a few. `tsc` checks it and writes the types.

import { readFileSync } from "node:fs";
import { isAbsolute } from "node:path";
import { build } from "rolldown";

const entries = [
  "index",
  "schema/json-schema",
  "model/openai/index",
  "mcp/index",
  "testing/index",
  "dataset/index",
  "batch/index",
  "queue/index",
  "command/main",
];

// Two chunks make up the main import, so that reading results does not load the SDK.
const groups = [
  { name: "record", test: /lib[\\/](base|record|report[\\/](summary|counter|findings))\b/ },
  { name: "agent", test: /lib[\\/](agent|loop|model(?![\\/]openai)|schema(?![\\/]json-schema))\b/ },
];

// Bundled, so that the main import opens no more packages. zod-to-json-schema alone is forty files.
const BUNDLED = { "zod-to-json-schema": "LICENSE", "fastest-levenshtein": "LICENSE.md" };
const licence = Object.entries(BUNDLED)
  .map(([name, file]) => `/*! Contains ${name}.\n\n${readFileSync(`node_modules/${name}/${file}`, "utf8")}*/`)
  .join("\n");

await build({
  input: Object.fromEntries(entries.map((entry) => [entry, `./lib/${entry}.ts`])),
  external: (name) => !name.startsWith(".") && !isAbsolute(name) && !Object.hasOwn(BUNDLED, name),
  transform: { target: "node20" },
  output: {
    dir: "dist",
    cleanDir: true,
    chunkFileNames: "chunks/[name].js",
    codeSplitting: { groups },
    banner: ({ name }) => (name === "agent" ? licence : ""),
    minifyInternalExports: false,
  },
});
