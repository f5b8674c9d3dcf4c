import { readFileSync } from "node:fs";
import { inRepository } from "./files.ts";

export const textOf = (page) => readFileSync(inRepository(page), "utf8");

/** A page's blocks in one language, as one text. */
export const codeOf = (page, language = "ts") =>
  Array.from(textOf(page).matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms")), ([, code]) => code).join(
    "\n",
  );
