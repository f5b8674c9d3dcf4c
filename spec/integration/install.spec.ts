import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { scriptedClient } from "finial/testing";
import { afterAll, expect, test } from "vitest";
import { serve } from "../support/api.ts";
import { codeOf, textOf } from "../support/docs.ts";
import { inRepository, launch, linesOf, scratch } from "../support/files.ts";
import { finish } from "../support/shop.ts";

const exec = (cwd, program, ...args) => promisify(execFile)(program, args, { cwd });
const install = (cwd, ...packages) =>
  exec(cwd, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", ...packages);

/** Copies the repository's files as they stand, committed or not. */
function copyRepository(folder, leftOut) {
  cpSync(inRepository(""), folder, { recursive: true, filter: (path) => !leftOut.includes(basename(path)) });
}

// npm 10 runs `prepare` whenever it packs, which would rebuild dist/ under the other tests. This copy has no scripts.
const packed = mkdtempSync(join(tmpdir(), "finial-"));
afterAll(() => rmSync(packed, { recursive: true }));
copyRepository(packed, [".git", "node_modules"]);
writeFileSync(join(packed, "package.json"), JSON.stringify({ ...JSON.parse(textOf("package.json")), scripts: {} }));
const tarball = join(packed, (await exec(packed, "npm", "pack", "--silent")).stdout.trim());

const SOURCES = {
  tarball: () => tarball,
  async "git URL"() {
    const folder = scratch()("");
    copyRepository(folder, [".git", "node_modules", "dist"]);
    const identity = ["-c", "user.name=finial", "-c", "user.email=finial@example.com"];
    for (const args of [["init"], ["add", "."], ["commit", "-m", "Files"]])
      await exec(folder, "git", ...identity, ...args);
    return `git+${pathToFileURL(folder)}`;
  },
};

async function passes(...args) {
  const { code, stdout, stderr } = await launch(process.execPath, args).ended;
  expect(code, stdout + stderr).toBe(0);
}

test("publint and attw find no fault in the package", async () => {
  await passes(inRepository("node_modules/.bin/publint"), "--strict", tarball);
  await passes(inRepository("node_modules/.bin/attw"), tarball);
});

test.each([
  ["tarball", "zod@4"],
  ["git URL", "zod@3"],
])("installed from a %s beside %s, the README and the command work, and so does CommonJS", async (source, zod) => {
  const at = scratch();
  at("package.json", "{}");
  await install(at(""), await SOURCES[source](), "@anthropic-ai/sdk", zod, "typescript@5.9", "@types/node@20");
  await expectReadmeToWork(at);
  // The optional peers come only now, since the README must work without them.
  await install(at(""), "openai", "bullmq@6", "jest");
  await expectCommonJsToWork(at);
  // The type tests must hold on TypeScript 5.9 too. `npm test` runs them on 7.
  if (zod === "zod@4") await passes(at("node_modules/typescript/bin/tsc"), "-p", inRepository("spec/types"));
});

/** Its code runs, compiles and serves the command. */
async function expectReadmeToWork(at) {
  const env = await serve(scriptedClient(() => finish()));
  const node = (...args) => launch(process.execPath, args, env).ended;
  const code = codeOf("README.md");

  expect((await node(at("triage.mjs", code))).stdout).toBe("Reply: Done.\n");

  const compilerOptions = { strict: true, module: "nodenext", declaration: true, exactOptionalPropertyTypes: true };
  const files = [at("readme.mts", code), at("exported.mts", textOf("spec/types/exported.types.ts"))];
  const project = at("tsconfig.json", JSON.stringify({ compilerOptions, files }));
  expect(await node(at("node_modules/typescript/bin/tsc"), "-p", project)).toMatchObject({ code: 0, stdout: "" });

  const agent = at("agent.ts", `${code.split("const run =")[0]}export default triage;`);
  const args = ["run", agent, at("in.csv", "id,text\nT1,Hello\n"), "--prompt", "{text}", "--out", at("out.jsonl")];
  expect((await node(at("node_modules/.bin/finial"), ...args)).code).toBe(0);
  expect(linesOf(at("out.jsonl"))).toMatchObject([{ id: "T1", run: { stop: "finish" } }]);

  // The workbook's libraries are loaded only when they are needed, so only this shows that they are installed.
  await passes(at("node_modules/.bin/finial"), "export", at("out.jsonl"), "--out", at("out.xlsx"));
  await passes(at("node_modules/.bin/finial"), "run", agent, at("out.xlsx"), "--prompt", "{text}", "--dry-run");
}

/** It runs under Jest, compiles, and mixes with ESM. */
async function expectCommonJsToWork(at) {
  const copy = (name, as = name) => at(as, textOf(`spec/integration/consumer/${name}`));
  copy("jest.cjs", "agent.test.js");
  await passes(at("node_modules/jest/bin/jest.js"), "--config", at("package.json"));
  await passes(copy("formats.mjs"));

  // Unlike nodenext, node16 refuses to require ESM. `commonjs` resolves as node10, as most NestJS projects do.
  const tsc = [
    at("node_modules/typescript/bin/tsc"),
    "--strict",
    "--declaration",
    "--skipLibCheck",
    "--target",
    "es2021",
  ];
  await passes(...tsc, "--module", "node16", copy("types.cts"));
  await passes(...tsc, "--module", "commonjs", copy("types.cts", "nest.ts"));
}
