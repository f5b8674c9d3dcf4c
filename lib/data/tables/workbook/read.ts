// A small workbook can expand to fill any memory, in more ways than could be listed. So a child process reads it, within
// limits. A worker thread would not do, because it loses its own limit in a program run with --max-old-space-size.

import { execFile } from "node:child_process";
import { stat } from "node:fs/promises";
import { promisify } from "node:util";
import type { Source } from "../../../runners/dataset/sources.js";
import type { ReadOptions } from "../options.js";
import type { Job, Message } from "./child.js";

/** The code in `./child.ts`, which build.mjs bundles and puts here as text. */
declare const WORKBOOK_SCRIPT: string;

export async function* readWorkbook(path: string, options: ReadOptions): AsyncGenerator<Source> {
  const output = await runChild(path, options);
  for (let start = 0; start < output.length; ) {
    const end = output.indexOf("\n", start);
    const message: Message = JSON.parse(output.toString("utf8", start, end));
    start = end + 1;
    if ("error" in message) throw new Error(message.error);
    if ("notice" in message) options.onNotice?.(message.notice);
    else yield message;
  }
}

async function runChild(path: string, options: ReadOptions): Promise<Buffer> {
  // These limits are several times what an ordinary workbook needs.
  const fileMegabytes = (await stat(path)).size / 1e6;
  const megabytes = Math.min(Math.round(500 + 200 * fileMegabytes), 4000);
  const seconds = Math.min(Math.round(5 + 10 * fileMegabytes), 300);
  const job: Job = { path, options, maxBytes: (megabytes * 1e6) / 4 };
  const running = promisify(execFile)(
    process.execPath,
    [`--max-old-space-size=${megabytes}`, "-", JSON.stringify(job)],
    {
      // The child must not load the program's instrumentation, nor start as an Electron app.
      env: { ...process.env, NODE_OPTIONS: "", ELECTRON_RUN_AS_NODE: "1" },
      encoding: "buffer",
      maxBuffer: job.maxBytes,
      timeout: seconds * 1000,
      windowsHide: true,
    },
  );
  // This write fails only if the child has died, which is reported below.
  running.child.stdin?.on("error", () => {}).end(WORKBOOK_SCRIPT);
  try {
    return (await running).stdout;
  } catch (cause) {
    if ("syscall" in Object(cause)) throw cause;
    throw new Error(
      `${path} takes more than ${megabytes} MB or ${seconds} seconds to read, the limit for a workbook of its size. Clear any stray cell far from the table, or save the sheet as CSV, which has no limit.`,
      { cause },
    );
  }
}
