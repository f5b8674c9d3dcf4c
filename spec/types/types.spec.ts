import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";

test("the type tests and the examples compile against the built package", () => {
  const { stdout, status } = spawnSync("npx tsc -p spec/types", { encoding: "utf8", shell: true });
  expect([stdout, status]).toEqual(["", 0]);
});
