// Node spends most of an import opening files, so lib/ is published as a few. `tsc` checks it and writes the types.

import { readFileSync } from "node:fs";
import { isAbsolute } from "node:path";
import { build } from "rolldown";

const entries = [
  "index",
  "schema/json-schema",
  "testing/index",
  "dataset/index",
  "batch/index",
  "queue/index",
  "command/main",
];

// Two chunks make up the main import, so that reading results does not load the SDK.
const groups = [
  { name: "record", test: /lib[\\/](base|record|report[\\/](summary|counter|findings))\b/ },
  { name: "agent", test: /lib[\\/](agent|loop|model|schema(?![\\/]json-schema))\b/ },
];

// Only Zod 3 needs it, yet its forty files would be the larger part of everyone's import.
const BUNDLED = "zod-to-json-schema";
const licence = `/*! Contains ${BUNDLED}.\n\n${readFileSync(`node_modules/${BUNDLED}/LICENSE`, "utf8")}*/`;

await build({
  input: Object.fromEntries(entries.map((entry) => [entry, `./lib/${entry}.ts`])),
  external: (name) => !name.startsWith(".") && !isAbsolute(name) && name !== BUNDLED,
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
