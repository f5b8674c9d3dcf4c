import { readFileSync } from "node:fs";
import { join } from "node:path";

export const dataFile = (name) => join(process.env.FINIAL_DATA, name);

export const rowsOf = (name) =>
  readFileSync(dataFile(name), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
