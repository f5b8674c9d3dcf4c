import * as fs from "node:fs";
import { dirname } from "node:path";
import lockfile from "proper-lockfile";
import { valueAt } from "../base/json.js";

/** A holder renews its lock each second. One that has been silent this long is taken for dead. */
const STALE_MS = 4000;
const RETRY_MS = 250;

const ignore = (): void => {};
// Node ignores this signal, but the lock's exit hook would turn a write past a file-size quota into a kill.
process.on("SIGXFSZ", ignore);

export interface Lock {
  /** Throws if another process has taken the lock over, as it does when this one freezes. */
  assertHeld(): void;
  isHeld(): boolean;
  release(): Promise<void>;
}

/** Creates the file if need be, and locks it. It waits out a dead holder's lock. */
export async function lock(path: string): Promise<Lock> {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.closeSync(fs.openSync(path, "a"));
  const folder = `${fs.realpathSync(path)}.lock`;
  let own: bigint | undefined;
  // A successor makes the folder anew, and so under another inode.
  const isLost = (): boolean =>
    own !== undefined && fs.statSync(folder, { bigint: true, throwIfNoEntry: false })?.ino !== own;

  const unlock = await lockfile
    .lock(path, {
      stale: STALE_MS,
      update: 1000,
      retries: { retries: (STALE_MS + 1500) / RETRY_MS, factor: 1, minTimeout: RETRY_MS },
      onCompromised: ignore,
      // The library removes the folder at release and at exit, without asking whose it is by then.
      fs: {
        ...fs,
        rmdir: (name: string, done: fs.NoParamCallback) => (isLost() ? done(null) : fs.rmdir(name, done)),
        rmdirSync: (name: string) => isLost() || fs.rmdirSync(name),
      },
    })
    .catch((cause) => {
      if (valueAt(cause, ["code"]) !== "ELOCKED") throw cause;
      throw new Error(`Another process is writing ${path}. Wait for it to end, or choose another file.`, { cause });
    });
  // While the folder is open, its inode cannot be given to a successor's.
  const handle = fs.openSync(folder, "r");
  own = fs.fstatSync(handle, { bigint: true }).ino;

  return {
    isHeld: () => !isLost(),
    assertHeld() {
      if (isLost()) throw new Error(`This process stalled, and another has taken over ${path}. It wrote nothing more.`);
    },
    async release() {
      await unlock().catch(ignore);
      fs.closeSync(handle);
    },
  };
}
