// Whether a running Slipway is holding work back to stay within GitHub's limits.
import { Redis } from "ioredis";
import type { Settings } from "../../config/settings.ts";
import { uniqueBy } from "../../lib/collections.ts";
import { backlogProblem } from "../../policy/allowance.ts";
import { readBacklog } from "../../store/backlog.ts";
import { redisOptions } from "../../store/connection.ts";
import { embeddedSocket } from "../../store/embedded-redis.ts";
import { OverviewStore } from "../../store/overviews.ts";
import { ONE_TRY } from "./redis.ts";
import { type Check, checked, skipped, warning } from "./report.ts";

export async function checkAllowance({ redisUrl, dataDir, github }: Settings): Promise<Check> {
  const redis = new Redis({ ...(redisUrl ? redisOptions(redisUrl) : { path: embeddedSocket(dataDir) }), ...ONE_TRY });
  redis.on("error", () => {});
  try {
    await redis.connect();
    const repos = await new OverviewStore(redis).repositories();
    const installations = uniqueBy(repos, ({ installationId }) => String(installationId));
    const findings = installations.map(async ({ installationId, owner }) => {
      const problem = backlogProblem(await readBacklog(redis, github, installationId));
      return problem && warning(`For ${owner}: ${problem.cause}`, problem.remedy);
    });
    return checked("allowance", "No work is held back by GitHub's limits.", await Promise.all(findings));
  } catch {
    return skipped("allowance", redisUrl ? "It needs Redis." : "Slipway isn't running here.");
  } finally {
    redis.disconnect();
  }
}
