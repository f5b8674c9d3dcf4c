import { execFileSync } from "node:child_process";
import { cpSync, readdirSync } from "node:fs";
import { basename } from "node:path";
import { pathToFileURL } from "node:url";
import { scriptedClient } from "finial/testing";
import { expect, test } from "vitest";
import { serve } from "../support/api.ts";
import { codeOf, textOf } from "../support/docs.ts";
import { inRepository, launch, linesOf, scratch } from "../support/files.ts";
import { finish } from "../support/shop.ts";

const npm = (cwd, ...args) => execFileSync("npm", args, { cwd, stdio: "pipe" });

const SOURCES = {
  tarball(folder) {
    npm(inRepository(""), "pack", "--pack-destination", folder);
    return `./${readdirSync(folder).find((name) => name.endsWith(".tgz"))}`;
  },
  "git URL"() {
    // A repository of the files as they stand, committed or not.
    const cwd = scratch()("");
    cpSync(inRepository(""), cwd, {
      recursive: true,
      filter: (path) => !/^(\.git|dist|node_modules)$/.test(basename(path)),
    });
    const identity = ["-c", "user.name=finial", "-c", "user.email=finial@example.com"];
    for (const args of [["init"], ["add", "."], ["commit", "-m", "Files"]])
      execFileSync("git", [...identity, ...args], { cwd, stdio: "pipe" });
    return `git+${pathToFileURL(cwd)}`;
  },
};

test.each([
  ["tarball", "zod@4"],
  ["git URL", "zod@3"],
])("installed from a %s beside %s, the README runs, compiles and serves the command", async (source, zod) => {
  const at = scratch();
  at("package.json", "{}");
  npm(at(""), "install", SOURCES[source](at("")), "@anthropic-ai/sdk", zod, "typescript@5", "@types/node@20");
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
});

test.each(["zod@4", "zod@3"])("beside %s, CommonJS runs under Jest, compiles and mixes with ESM", async (zod) => {
  const at = scratch();
  at("package.json", "{}");
  const packages = ["@anthropic-ai/sdk", zod, "openai", "bullmq@6", "jest", "typescript@5", "@types/node@20"];
  npm(at(""), "install", SOURCES.tarball(at("")), ...packages);
  const copy = (name, as = name) => at(as, textOf(`spec/integration/consumer/${name}`));
  const passes = async (...args) => {
    const { code, stdout, stderr } = await launch(process.execPath, args).ended;
    expect(code, stdout + stderr).toBe(0);
  };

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
});
