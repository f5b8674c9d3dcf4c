import * as fs from "node:fs";
import { tryParseJson } from "../../core/base/json.js";
import { isBlank, messageOf } from "../../core/base/text.js";
import { replaceLines, syncFile, syncFolderOf } from "./disk.js";
import type { Lock } from "./lock.js";

/** Where a line stands in its file, in bytes. */
export interface Place {
  readonly offset: number;
  readonly length: number;
}

type Take = (value: unknown, place: Place) => void;

const NEWLINE = 0x0a;
const decoder = new TextDecoder();

/**
 * An append-only file of JSON lines. Writes are synchronous, so each line reaches the operating system before the
 * program acts on it. If the process is killed, only the last line can be incomplete ("torn").
 */
export class Journal {
  /** Bytes read or written so far, less a torn last line. */
  size = 0;
  /** Whether the file ended in part of a line. */
  wasTorn = false;
  #fd: number;
  #lacksNewline = false;
  /** Undefined until the file, and with it its entry in the folder, has been synced. */
  #syncedSize: number | undefined;

  constructor(
    readonly path: string,
    readonly mode: "r" | "a+",
    private readonly lock?: Lock,
  ) {
    this.#fd = fs.openSync(path, mode);
  }

  /** Opens a file that has been scanned before, to append to it. */
  static atEnd(path: string): Journal {
    const journal = new Journal(path, "a+");
    const last = Buffer.alloc(1);
    journal.size = fs.fstatSync(journal.#fd).size;
    journal.#lacksNewline =
      journal.size > 0 && fs.readSync(journal.#fd, last, 0, 1, journal.size - 1) > 0 && last[0] !== NEWLINE;
    return journal;
  }

  /**
   * Calls `take` with every line. Call this before any other method. A torn last line is removed from the file, but
   * only if it begins with `opening`, as all of finial's lines do. So a user who names the wrong file loses nothing.
   * @param options.skipsTorn Also skips torn lines in mid-file, which a full disk could leave in a batch journal.
   */
  async scan(opening: string, take: Take, options: { skipsTorn?: boolean } = {}): Promise<void> {
    try {
      await this.#scan(opening, take, options.skipsTorn);
    } catch (thrown) {
      this.close();
      throw thrown;
    }
  }

  async #scan(opening: string, take: Take, skipsTorn: boolean = false): Promise<void> {
    let number = 0;
    for await (const bytes of linesOf(this.path)) {
      number++;
      const text = decoder.decode(bytes);
      const value = tryParseJson(text) ?? (skipsTorn ? tryParseJson(text.slice(text.lastIndexOf(opening))) : undefined);
      const isEnded = bytes.at(-1) === NEWLINE;
      this.wasTorn = value === undefined && !isEnded && isTorn(text, opening);
      if (this.wasTorn) break;
      try {
        if (value !== undefined) take(value, { offset: this.size, length: bytes.length });
        else if (!isBlank(text)) throw new Error("It is not JSON in UTF-8, so the file is damaged or is not finial's.");
      } catch (cause) {
        throw new Error(`${this.path}, line ${number}: ${messageOf(cause)}`, { cause });
      }
      this.size += bytes.length;
      this.#lacksNewline = !isEnded;
    }
    this.lock?.assertHeld();
    if (this.wasTorn && this.mode !== "r") this.#dropTornLine();
  }

  #dropTornLine(): void {
    // Windows cannot shorten a file through a descriptor that was opened to append.
    fs.truncateSync(this.path, this.size);
  }

  read({ offset, length }: Place): unknown {
    const bytes = Buffer.allocUnsafe(length);
    fs.readSync(this.#fd, bytes, 0, length, offset);
    return JSON.parse(decoder.decode(bytes));
  }

  /** Writes the whole line or none of it. */
  append(json: string): Place {
    this.lock?.assertHeld();
    if (fs.fstatSync(this.#fd).size !== this.size) throw new Error(`Another program has changed ${this.path}.`);
    const bytes = Buffer.from(`${this.#lacksNewline ? "\n" : ""}${json}\n`);
    try {
      fs.writeFileSync(this.#fd, bytes);
    } catch (cause) {
      this.#dropTornLine();
      throw new Error(`Cannot write to ${this.path} (${messageOf(cause)}). Its earlier contents are intact.`, {
        cause,
      });
    }
    // Checks the lock again. If another process took over during the write, it may not have seen this line.
    this.lock?.assertHeld();
    const offset = this.size + Number(this.#lacksNewline);
    this.#lacksNewline = false;
    this.size += bytes.length;
    return { offset, length: this.size - offset };
  }

  /** Waits until what has been written would survive a power cut. */
  sync(): void {
    if (this.#syncedSize === this.size) return;
    syncFile(this.#fd);
    if (this.#syncedSize === undefined) syncFolderOf(this.path);
    this.#syncedSize = this.size;
  }

  /** Replaces the file's lines in one step: a crash leaves the old ones or the new. */
  rewrite(lines: Iterable<string>): void {
    this.lock?.assertHeld();
    // Windows cannot rename a file over one that is open.
    fs.closeSync(this.#fd);
    try {
      replaceLines(this.path, lines, () => this.lock?.assertHeld());
      this.#lacksNewline = false;
    } finally {
      this.#fd = fs.openSync(this.path, this.mode);
      this.size = fs.fstatSync(this.#fd).size;
      this.#syncedSize = undefined;
    }
  }

  close(): void {
    fs.closeSync(this.#fd);
  }
}

/**
 * Whether text is what a crash left of a line that begins with `opening`. A power cut can leave NULs in place of the
 * line's end, or of all of it.
 */
export function isTorn(text: string, opening: string): boolean {
  const zeros = text.indexOf("\0");
  if (zeros >= 0 && /[^\0]/.test(text.slice(zeros))) return false;
  return opening.startsWith(text.slice(0, opening.length).replaceAll("\0", ""));
}

/** Each line with its newline, as bytes, so that offsets are exact. */
async function* linesOf(path: string): AsyncGenerator<Buffer> {
  let pieces: Buffer[] = [];
  for await (const chunk of fs.createReadStream(path) as AsyncIterable<Buffer>) {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      yield Buffer.concat([...pieces, chunk.subarray(start, end + 1)]);
      pieces = [];
      start = end + 1;
    }
    if (start < chunk.length) pieces.push(chunk.subarray(start));
  }
  if (pieces.length > 0) yield Buffer.concat(pieces);
}
