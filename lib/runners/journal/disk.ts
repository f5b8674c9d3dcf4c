// Makes writes survive a crash or a power cut, on Windows and on network shares too.

import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";

/** How a file system says that it cannot sync at all. Any other error means that data may be lost. */
const CANNOT_SYNC = ["EINVAL", "ENOTSUP", "ENOSYS"];
/** How Windows refuses to replace a file that is open. A virus scanner soon closes it, but a spreadsheet does not. */
const IN_USE = ["EPERM", "EACCES", "EBUSY"];
const RENAME_TRIES = 10;
const RENAME_WAIT_MS = 100;

export function syncFile(fd: number): void {
  try {
    fs.fdatasyncSync(fd);
  } catch (thrown) {
    if (!CANNOT_SYNC.includes(Object(thrown).code)) throw thrown;
  }
}

/** A new file survives a power cut only if its folder is synced too. Windows and shares refuse that, with any code. */
export function syncFolderOf(path: string): void {
  ifAllowed(() => {
    const fd = fs.openSync(dirname(path), "r");
    ifAllowed(() => fs.fsyncSync(fd));
    fs.closeSync(fd);
  });
}

/** The next contents of a file, which replace it in one step. Write them to `fd`, `commit`, and always `discard`. */
export class Draft {
  readonly fd: number;
  readonly #target: string;
  readonly #path: string;
  #isOpen = true;

  constructor(path: string) {
    const old = fs.statSync(path, { throwIfNoEntry: false });
    this.#target = old ? fs.realpathSync(path) : path;
    const folder = dirname(this.#target);
    const prefix = `.${basename(this.#target)}.draft-`;
    // This removes the drafts of killed processes. One that is still writing will fail to commit, which loses nothing.
    ifAllowed(() => {
      for (const name of fs.readdirSync(folder)) if (name.startsWith(prefix)) fs.unlinkSync(join(folder, name));
    });
    this.#path = join(folder, prefix + randomUUID().slice(0, 8));
    this.fd = fs.openSync(this.#path, "wx", old?.mode);
    if (!old) return;
    ifAllowed(() => fs.fchownSync(this.fd, -1, old.gid));
    ifAllowed(() => fs.fchownSync(this.fd, old.uid, -1));
    // The umask may have narrowed the mode that the draft was opened with.
    ifAllowed(() => fs.fchmodSync(this.fd, old.mode));
  }

  commit(): void {
    syncFile(this.fd);
    this.#close();
    rename(this.#path, this.#target);
    syncFolderOf(this.#target);
  }

  /** Does nothing after a commit. */
  discard(): void {
    this.#close();
    fs.rmSync(this.#path, { force: true });
  }

  #close(): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    fs.closeSync(this.fd);
  }
}

/** Replaces a file with these lines. A crash leaves the old ones or the new. */
export function replaceLines(path: string, lines: Iterable<string>, beforeCommit?: () => void): void {
  const draft = new Draft(path);
  try {
    for (const line of lines) fs.writeFileSync(draft.fd, `${line}\n`);
    beforeCommit?.();
    draft.commit();
  } finally {
    draft.discard();
  }
}

function rename(from: string, to: string): void {
  for (let tries = 1; ; tries++) {
    try {
      fs.renameSync(from, to);
      return;
    } catch (cause) {
      const { code } = Object(cause);
      if (!IN_USE.includes(code)) throw cause;
      if (tries === RENAME_TRIES)
        throw new Error(`Cannot replace ${to} (${code}). If another program has it open, close it there.`, { cause });
      // This sleeps without returning to the event loop, as a synchronous function must.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RENAME_WAIT_MS);
    }
  }
}

/** For a step that some systems refuse, and that the write can do without. */
function ifAllowed(step: () => void): void {
  try {
    step();
  } catch {}
}
