// Other systems and failing disks are emulated, by making `node:fs` answer as they do.

import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { finial, linesOf, scratch, startFinial } from "../support/files.ts";
import { plainJob } from "../support/inputs.ts";
import { line, toJsonLines } from "../support/results.ts";

/** `replacement` gets the real function, and then the arguments. Returns a function that ends the emulation. */
function emulate(name, replacement) {
  const real = fs[name];
  const spy = vi.spyOn(fs, name).mockImplementation((...args) => replacement(real, ...args));
  syncBuiltinESMExports();
  function restore() {
    spy.mockRestore();
    syncBuiltinESMExports();
  }
  onTestFinished(restore);
  return restore;
}

function fail(code) {
  throw Object.assign(new Error(code), { code });
}

/** libuv opens a file to append without the right to shorten it, and Windows neither syncs a folder nor replaces an open file. */
function emulateWindows() {
  const open = new Map();
  emulate("openSync", (real, path, flags, mode) => {
    const fd = real(path, flags, mode);
    open.set(fd, { path, flags });
    return fd;
  });
  emulate("closeSync", (real, fd) => {
    open.delete(fd);
    real(fd);
  });
  emulate("ftruncateSync", (real, fd, size) => (/a/.test(open.get(fd)?.flags ?? "") ? fail("EPERM") : real(fd, size)));
  emulate("fsyncSync", (real, fd) => (open.get(fd)?.flags === "r" ? fail("EPERM") : real(fd)));
  emulate("renameSync", (real, from, to) =>
    [...open.values()].some(({ path }) => path === to) ? fail("EPERM") : real(from, to),
  );
}

const ROWS = ["a", "b", "c"].map((id) => ({ id, text: id }));
const modeOf = (path) => (fs.statSync(path).mode & 0o777).toString(8);
const idsIn = (path) => linesOf(path).map(({ id }) => id);

describe("a job", () => {
  const options = { prompt: "{text}", concurrency: 1 };

  test.for([
    ["half a line", '{"id":"b","att'],
    ["NULs", "\0".repeat(5000)],
    ["half a line and NULs", `{"i${"\0".repeat(5000)}`],
  ])("whose files end in %s goes on, on Windows too", async ([, tail]) => {
    const { go, out, client } = plainJob();
    await go(ROWS.slice(0, 1), options);
    for (const path of [out, `${out}.checkpoints`]) fs.appendFileSync(path, tail);
    expect((await finial(["show", out])).stdout).toMatch(/^a\tfinish/);
    emulateWindows();
    await go(ROWS, options);
    expect([idsIn(out), client.requests.length]).toEqual([["a", "b", "c"], 3]);
  });

  test("leaves a file alone that only begins with NULs", async () => {
    const out = scratch()("film.mp4", "\0\0\0\x18ftyp\0\0");
    await expect(plainJob({}, out).go(ROWS, options)).rejects.toThrow("is not finial's");
    expect(fs.statSync(out).size).toBe(10);
  });

  test("on Windows takes back a line that a full disk has cut short", async () => {
    const { go, out } = plainJob();
    emulateWindows();
    const restore = emulate("writeFileSync", (real, file, bytes, more) => {
      if (!/^{"id":"b".*"run":/.test(bytes)) return real(file, bytes, more);
      real(file, bytes.subarray(0, 20));
      fail("ENOSPC");
    });
    await expect(go(ROWS, options)).rejects.toThrow(/Cannot write to .*ENOSPC/);
    expect(idsIn(out)).toEqual(["a"]);
    restore();
    await go(ROWS, options);
    expect(idsIn(out)).toEqual(["a", "b", "c"]);
  });

  test.for([
    ["fsyncSync", "EINVAL"],
    ["fsyncSync", "EIO"],
    ["fdatasyncSync", "EINVAL"],
    ["fdatasyncSync", "ENOTSUP"],
  ])("runs and is exported on a share whose %s fails with %s", async ([name, code]) => {
    emulate(name, () => fail(code));
    const { go, out } = plainJob();
    expect((await go(ROWS, options)).result.ended).toBe("complete");
    expect((await finial(["export", out, "--out", `${out}.csv`])).code).toBe(0);
  });

  test("fails if the disk cannot keep its results", async () => {
    emulate("fdatasyncSync", () => fail("EIO"));
    await expect(plainJob().go(ROWS, options)).rejects.toThrow("EIO");
  });

  test("keeps its checkpoints as private as its results, also once they are rewritten", async () => {
    const out = scratch()("results.jsonl", "");
    fs.chmodSync(out, 0o600);
    const stopping = new AbortController();
    const { go } = plainJob({ verify: () => stopping.abort() ?? "Try again." }, out);
    emulateWindows();
    await go(ROWS, { ...options, signal: stopping.signal });
    expect([modeOf(`${out}.checkpoints`), idsIn(`${out}.checkpoints`)]).toEqual(["600", ["a"]]);
  });
});

describe("a file that the command replaces", () => {
  const lineOf = (id) => line(id, { text: `Text ${id}` }, { status: "x" });

  /** Writes the file once, and then adds the row `later` to the results. */
  async function written(name) {
    const at = scratch();
    const results = at("results.jsonl", toJsonLines([lineOf("first")]));
    const path = at(name);
    const args = name.endsWith("html") ? ["report", results, "--html", path] : ["export", results, "--out", path];
    await finial(args);
    fs.appendFileSync(results, toJsonLines([lineOf("later")]));
    const drafts = () => fs.readdirSync(at("")).filter((file) => file.includes(".draft-"));
    return { at, results, path, args, drafts, write: () => finial(args), text: () => fs.readFileSync(path, "utf8") };
  }

  test.for(["labels.csv", "labels.xlsx", "report.html"])("keeps its permissions: %s", async (name) => {
    const { path, write } = await written(name);
    for (const mode of ["600", "666"]) {
      fs.chmodSync(path, mode);
      expect([(await write()).code, modeOf(path)]).toEqual([0, mode]);
    }
  });

  test.for([
    ["its digest", /sha256$/],
    ["the file itself", /csv$/],
  ])("can be written again after a failure at %s", async ([, pattern]) => {
    const { write, text, drafts } = await written("labels.csv");
    const restore = emulate("renameSync", (real, from, to) => (pattern.test(to) ? fail("ENOSPC") : real(from, to)));
    for (const _ of [1, 2]) expect((await write()).stderr).toContain("ENOSPC");
    expect([text().includes("later"), drafts()]).toEqual([false, []]);
    restore();
    expect([(await write()).code, text().includes("later")]).toEqual([0, true]);
  });

  test("is waited for while a virus scanner has it open, and named if a spreadsheet has", async () => {
    const { write, drafts } = await written("labels.csv");
    let refusals = 2;
    emulate("renameSync", (real, from, to) => (/csv$/.test(to) && refusals-- > 0 ? fail("EPERM") : real(from, to)));
    expect((await write()).code).toBe(0);
    refusals = Infinity;
    expect([(await write()).stderr, drafts()]).toEqual([expect.stringMatching(/labels.csv.*has it open/), []]);
  });

  test("is not taken for the results on a drive that has no inodes", async () => {
    const { results, write } = await written("labels.jsonl");
    emulate("statSync", (real, path, options) => {
      const stats = real(path, options);
      return stats && options?.bigint ? Object.assign(stats, { ino: 0n }) : stats;
    });
    expect((await write()).code).toBe(0);
    expect((await finial(["export", results, "--out", results])).stderr).toContain("would overwrite the results");
  });

  test.for([
    ["SIGINT", 0],
    ["SIGKILL", 1],
  ])("is whole after %s, and its draft does not stay", async ([signal, draftsLeft]) => {
    const { at, args, write, text, drafts } = await written("labels.csv");
    // The process gets the signal at its first write to the draft, which never ends.
    const hook = at(
      "hook.cjs",
      `require("fs").writeFile = () => { setTimeout(() => {}, 60_000); process.kill(process.pid, "${signal}"); };`,
    );
    const { code } = await startFinial(args, { NODE_OPTIONS: `--require ${hook}` }).ended;
    expect([code, text().includes("first"), drafts().length]).toEqual([null, true, draftsLeft]);
    expect([(await write()).code, text().includes("later"), drafts()]).toEqual([0, true, []]);
  });
});
