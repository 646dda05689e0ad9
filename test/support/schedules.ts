import { ScheduleStore } from "../../src/store/schedules.ts";
import { until } from "./stage.ts";

/** Looks at a repository's schedules, and brings their ticks forward. */
export async function schedulesOf(stage, repo) {
  const ref = { repoId: (await repo.api.repos.get(repo.ref)).data.id, number: 0 };
  const queue = stage.probe.queue("ticks");
  const record = () => new ScheduleStore(stage.redis).record(ref);
  const schedulers = async () => (await queue.getJobSchedulers()).filter(({ key }) => key.startsWith(`${ref.repoId}-`));
  const find = async (job) => (await record())?.schedules.find((each) => each.job === job);
  return {
    ref,
    record,
    schedulers,
    find,
    /** Resolves once the tick has been dealt with. */
    async tick(job) {
      const { key, next } = await until(`${job} is scheduled`, async () => {
        const id = (await find(job))?.id;
        return (await schedulers()).find((each) => each.key.endsWith(`-${id}`));
      });
      await (await queue.getJob(`repeat:${key}:${next}`)).promote();
      await until(`${job} has had its tick`, async () => (await find(job)).tickedAtMs === next);
    },
    issues: async () => (await repo.api.issues.listForRepo({ ...repo.ref, state: "all" })).data,
  };
}
