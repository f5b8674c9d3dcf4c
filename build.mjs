// Node spends most of an import opening files, so lib/ is published as a few. `tsc` checks it and writes the types.

import { readFileSync, writeFileSync } from "node:fs";
import { isAbsolute } from "node:path";
import { build } from "rolldown";

const entries = [
  "index",
  "core/schema/json-schema",
  "core/model/openai/index",
  "mcp/index",
  "testing/index",
  "dataset",
  "runners/batch/index",
  "runners/queue/index",
  "runners/conversations/index",
];

// Two chunks make up the main import, so that reading results does not load the SDK.
const groups = [
  { name: "record", test: /lib[\\/]core[\\/](base|record|evaluation)\b/ },
  { name: "agent", test: /lib[\\/]core[\\/](agent|loop|quotes|model(?![\\/]openai)|schema(?![\\/]json-schema))\b/ },
];

// Bundled, so that the main import opens no more packages. zod-to-json-schema alone is forty files.
const BUNDLED = {
  "zod-to-json-schema": "LICENSE",
  "fastest-levenshtein": "LICENSE.md",
  "image-meta": "LICENSE",
  "character-entities-html4": "license",
  devalue: "LICENSE",
};
const licenceOf = ([name, file]) =>
  `/*! Contains ${name}.\n\n${readFileSync(`node_modules/${name}/${file}`, "utf8")}*/`;
const licence = Object.entries(BUNDLED).map(licenceOf).join("\n");

// The scripts of the two pages and of the workbook reader are built first, because the library holds them as text.
async function script(input, output, platform = "browser") {
  const built = await build({ input, platform, write: false, output: { minify: true, ...output } });
  return JSON.stringify(built.output[0].code);
}
const define = {
  BROWSER_SCRIPT: await script("./lib/data/report/browser/main.ts", { format: "iife" }),
  REVIEW_SCRIPT: await script("./lib/data/review/page/browser/main.tsx", {
    postBanner: licenceOf(["preact", "LICENSE"]),
  }),
  WORKBOOK_SCRIPT: await script(
    "./lib/data/tables/workbook/child.ts",
    { format: "cjs", postBanner: licenceOf(["hucre", "LICENSE"]) + licenceOf(["fflate", "LICENSE"]) },
    "node",
  ),
};

const bundle = (names, output) =>
  build({
    input: Object.fromEntries(names.map((entry) => [entry, `./lib/${entry}.ts`])),
    external: (name) => !name.startsWith(".") && !isAbsolute(name) && !Object.hasOwn(BUNDLED, name),
    transform: { target: "node20", define },
    output: {
      cleanDir: true,
      chunkFileNames: "chunks/[name].js",
      codeSplitting: { groups },
      banner: ({ name }) => (name === "agent" ? licence : ""),
      minifyInternalExports: false,
      ...output,
    },
  });

// The command is ESM alone. Only it may use `import()`, which Jest refuses, or a package that cannot be required.
await bundle([...entries, "command/main"], { dir: "dist" });
await bundle(entries, { dir: "dist/cjs", format: "cjs", strict: true });
// Tells Node and TypeScript that the .js and .d.ts files below it are CommonJS.
writeFileSync("dist/cjs/package.json", `${JSON.stringify({ type: "commonjs", sideEffects: false })}\n`);
