import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { unitTests } from "./test/support/imports.ts";
import { LongestFirst } from "./test/support/sequencer.ts";

/** `npm run test:long` has these, which keeps `npm test` within ten minutes on two cores. CI runs both. */
const LONG = [
  "test/k8s/runs-production.test.ts",
  "test/cli/doctor-{live,pods}.test.ts",
  "test/features/staging/{cluster,teardown}.test.ts",
  "test/playground/{cluster,command,github,github-awkward,sample-operator}.test.ts",
  "test/web/visitors.test.ts",
  "test/stories/{cluster,job-pods,queue,queue-pods,regenerate,retests,unmodified}.test.ts",
  "test/stories/{full-disk,throwaway-jobs,throwaway-pool,throwaway-staging}.test.ts",
  "test/stories/{failover,from-prow,history,init,job-profiles,lag,lifecycle,operators,outages,pages-agree,pushes,staging-truth}.test.ts",
];

const UNIT = unitTests();
const globalSetup = "test/support/global-setup.ts";

export default defineConfig(({ mode }) => ({
  test: {
    projects:
      mode === "long"
        ? [{ extends: true, test: { name: "long", include: LONG, globalSetup } }]
        : [
            { extends: true, test: { name: "unit", include: UNIT, exclude: LONG } },
            {
              extends: true,
              test: { name: "integration", include: ["test/**/*.test.ts"], exclude: [...UNIT, ...LONG], globalSetup },
            },
          ],
    setupFiles: "test/support/guard.ts",
    // Files that share a worker share its modules, and with them GitHub's schemas, which take seconds to compile.
    isolate: false,
    // Stories spend much of their time waiting, so even two cores keep three busy.
    maxWorkers: Math.min(availableParallelism() + 1, 6),
    sequence: { sequencer: LongestFirst },
    testTimeout: 300_000,
    hookTimeout: 300_000,
  },
}));
