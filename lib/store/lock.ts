import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import lockfile from "proper-lockfile";
import { valueAt } from "../base/json.js";

/** A holder renews its lock each second. One that has been silent this long is taken for dead. */
const STALE_MS = 4000;
const RETRY_MS = 250;

const ignore = (): void => {};
// Node ignores this signal, but the lock's exit hook would turn a write past a file-size quota into a kill.
process.on("SIGXFSZ", ignore);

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
      onCompromised: ignore,
    })
    .catch((cause) => {
      if (valueAt(cause, ["code"]) !== "ELOCKED") throw cause;
      throw new Error(`Another process is writing ${path}. Wait for it to end, or choose another file.`, { cause });
    });
  return () => unlock().catch(ignore);
}
