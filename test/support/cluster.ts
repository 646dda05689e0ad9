import { describe, inject, it } from "vitest";
import type { ClusterAccess } from "../../playground/cluster/index.ts";

/** The one cluster of this run, which every test file shares. Undefined where none can run. */
export const testCluster: ClusterAccess | undefined = inject("cluster");

/** `describe`, for tests that need the cluster. Without one they are skipped, or fail if it is required. */
export function describeOnCluster(name: string, tests: () => void): void {
  const missing = inject("clusterMissing");
  if (testCluster) describe(name, tests);
  else if (process.env.SLIPWAY_TEST_REQUIRE_CLUSTER !== "1") it.skip(`${name} (${missing})`);
  else {
    it(name, () => {
      throw new Error(`SLIPWAY_TEST_REQUIRE_CLUSTER is set, and there is no cluster. ${missing}`);
    });
  }
}

/** A test that waits for pods, side by side with its neighbours. */
export const story = (name, play) => it.concurrent(name, play, 600_000);
