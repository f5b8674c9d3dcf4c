import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

// Tests import "finial" as users do, which resolves to the build in dist/.
const shared = {
  server: { deps: { external: [/\/dist\//] } },
  testTimeout: 60_000,
  hookTimeout: 60_000,
  // Loading the SDKs takes longer than most files' tests do, so a worker keeps its modules from file to file.
  isolate: false,
  maxWorkers: availableParallelism(),
};

// The integration tests mostly wait for servers and locks, so more files run at once than there are cores.
const besideServers = { maxWorkers: availableParallelism() + 1, sequence: { groupOrder: 1 } };

export default defineConfig({
  test: {
    projects: [
      {
        test: { ...shared, name: "unit", include: ["spec/**/*.spec.ts"], exclude: ["spec/{integration,data,live}/**"] },
      },
      ...["chat", "responses"].map((wire) => ({
        test: {
          ...shared,
          name: wire,
          include: [
            "spec/loop/{final-call,finishing,hostile,promises,stops,tools,compaction,vote,quotes,judge}.spec.ts",
            "spec/agent/{conversations,resume,as-tool}.spec.ts",
          ],
          env: { FINIAL_WIRE: wire },
          setupFiles: ["spec/support/messages-only.ts"],
        },
      })),
      { test: { ...shared, ...besideServers, name: "data", include: ["spec/data/*.spec.ts"] } },
      { test: { ...shared, name: "live", include: ["spec/live/*.spec.ts"] } },
      {
        test: {
          ...shared,
          name: "integration",
          include: ["spec/integration/*.spec.ts"],
          // The fault tests take many minutes if they are given more rounds.
          testTimeout: 1_800_000,
          hookTimeout: 600_000,
          ...besideServers,
        },
      },
    ],
  },
});
