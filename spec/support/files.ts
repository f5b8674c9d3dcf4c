import { spawn } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

export const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** A folder that lasts for one test. `at(name, content)` gives a path in it, and writes the content if there is one. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "finial-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return (name, content) => {
    if (content !== undefined) writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
}

/** A sample of what format version 1 stored. */
export const sample = (name) => readFileSync(inRepository(`spec/fixtures/v1/${name}`), "utf8");

export const textLines = (path) => readFileSync(path, "utf8").split("\n").filter(Boolean);
export const linesOf = (path) => textLines(path).map((line) => JSON.parse(line));

/** Makes a dead process's lock look old, which spares a test the wait. */
export const ageLock = (out) => utimesSync(`${out}.lock`, 0, 0);

/** Starts a program with none of this environment's keys. `ended` resolves to its exit code and output. */
export function launch(program, args, env = {}) {
  const child = spawn(program, args, { cwd: inRepository(""), env: { PATH: process.env.PATH, ...env } });
  const seen = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      seen[name] += text;
    });
  }
  onTestFinished(() => void child.kill("SIGKILL"));
  const ended = new Promise((resolve) => child.on("close", (code) => resolve({ code, ...seen })));
  return { child, seen, ended };
}

export const COMMAND = inRepository("dist/command/main.js");
export const startFinial = (args, env) => launch(process.execPath, [COMMAND, ...args], env);
export const finial = (args, env) => startFinial(args, env).ended;
export const startScript = (path, args = [], env = {}) =>
  launch(process.execPath, [inRepository("node_modules/jiti/lib/jiti-cli.mjs"), inRepository(path), ...args], env);
