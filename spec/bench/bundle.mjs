// npm run bench: the size of one agent's minified bundle for an edge runtime, beside that of the SDK and Zod alone.

import assert from "node:assert";
import { fileURLToPath } from "node:url";
import { build } from "rolldown";

const SCHEMA = `import * as z from "zod"; const finish = z.object({ team: z.enum(["billing", "other"]) });`;
const PROGRAMS = {
  alone: `${SCHEMA} import Anthropic from "@anthropic-ai/sdk";
    export default async (text) => finish.parse(await new Anthropic().messages.create({ text }));`,
  finial: `${SCHEMA} import { defineAgent } from "finial";
    export default defineAgent({ model: "claude-haiku-5-5", finish }).invoke;`,
};

async function kilobytesOf(code) {
  const input = fileURLToPath(new URL("edge.js", import.meta.url));
  const { output } = await build({
    input,
    write: false,
    platform: "browser",
    external: /^node:/,
    resolve: { conditionNames: ["workerd", "worker", "browser", "import", "default"] },
    plugins: [{ resolveId: (id) => (id === input ? id : null), load: (id) => (id === input ? code : null) }],
    output: { minify: true },
  });
  return output.reduce((sum, chunk) => sum + Buffer.byteLength(chunk.code), 0) / 1000;
}

const [alone, finial] = [await kilobytesOf(PROGRAMS.alone), await kilobytesOf(PROGRAMS.finial)];
console.log(
  `Edge bundle: ${finial.toFixed(0)} kB, ${(finial / alone).toFixed(2)} times the SDK and Zod (${alone.toFixed(0)} kB)`,
);
assert(finial / alone <= 1.6, "The bundle has grown past 1.6 times that of the SDK and Zod.");
