import { execFileSync } from "node:child_process";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort } from "./port.ts";

/** Debian keeps the server's programs off the PATH. */
const DEBIAN = "/usr/lib/postgresql";
const programOf = (name) => (existsSync(DEBIAN) ? join(DEBIAN, readdirSync(DEBIAN).sort().at(-1), "bin", name) : name);

/** A real PostgreSQL server in a new folder, on a free loopback port. */
export async function startPostgres() {
  const port = await freePort();
  const folder = mkdtempSync(join(tmpdir(), "finial-postgres-"));
  // PostgreSQL refuses to run as root.
  const idOf = (flag) => Number(execFileSync("id", [flag, "postgres"]));
  const owner = process.getuid() === 0 ? { uid: idOf("-u"), gid: idOf("-g") } : undefined;
  if (owner) chownSync(folder, owner.uid, owner.gid);
  const run = (name, ...args) =>
    execFileSync(programOf(name), ["-D", folder, ...args], { ...owner, cwd: folder, stdio: "ignore" });

  run("initdb", "--username=finial", "--auth=trust", "--encoding=UTF8", "--no-sync");
  const start = () => run("pg_ctl", "start", "-w", "-l", "log", "-o", `-p ${port} -h 127.0.0.1 -k ${folder}`);
  /** As a power cut would, so the server recovers from its log at the next start. */
  const crash = () => run("pg_ctl", "stop", "-m", "immediate");
  start();
  return {
    url: `postgres://finial@127.0.0.1:${port}/postgres`,
    start,
    crash,
    remove() {
      if (existsSync(join(folder, "postmaster.pid"))) crash();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
