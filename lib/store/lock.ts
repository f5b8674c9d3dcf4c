import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import lockfile from "proper-lockfile";
import { valueAt } from "../base/json.js";

/** A holder renews its lock each second. One that has been silent this long is taken for dead. */
const STALE_MS = 4000;
const RETRY_MS = 250;

/** Creates the file if need be, locks it, and resolves to the way to unlock it. It waits out a dead holder's lock. */
export async function lock(path: string): Promise<() => Promise<void>> {
  mkdirSync(dirname(path), { recursive: true });
  closeSync(openSync(path, "a"));
  const unlock = await lockfile
    .lock(path, {
      stale: STALE_MS,
      update: 1000,
      retries: { retries: (STALE_MS + 1500) / RETRY_MS, factor: 1, minTimeout: RETRY_MS },
      // A holder that froze and lost its lock learns of it from `Journal.append`, which refuses to write after another.
      onCompromised() {},
    })
    .catch((cause) => {
      if (valueAt(cause, ["code"]) !== "ELOCKED") throw cause;
      throw new Error(`Another process is writing ${path}. Wait for it to end, or choose another file.`, { cause });
    });
  // Without a listener, the lock's exit hook turns a write past a file-size quota from an error into a kill.
  const ignore = (): void => {};
  process.on("SIGXFSZ", ignore);
  return async () => {
    process.off("SIGXFSZ", ignore);
    await unlock().catch(ignore);
  };
}
