// A scene that leaves much standing state in Redis, with the same ids and commits each time that it is played.
// Changing the scene means recording test/fixtures/redis-6d6b5b3 again.
import { stringify } from "yaml";
import { Repository, until } from "../../playground/client/index.ts";
import { QUEUES } from "../../src/store/queues.ts";

const DATED = ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map((name) => `${name}=2026-01-01T00:00:00Z`);

/** Without `live`, only GitHub's side is played, and no Slipway hears of it. */
export async function playScene(stage, { live }) {
  const { hub } = stage.playground;
  const comments = [];
  let steps = 0;
  const step = async (act) => {
    hub.skipIdsTo(++steps * 10_000);
    return act();
  };
  const settle = async (pr) => {
    if (!live) return;
    await stage.settled(pr);
    await until("the merge queue has caught up", async () => !(await stage.probe.hasJobs(["queue"])));
    await stage.settled(pr);
  };
  const comment = async (pr, login, body) =>
    comments.push({ pr, login, id: (await step(() => pr.comment(login, body))).id });
  const say = async (pr, login, body) => {
    await comment(pr, login, body);
    await settle(pr);
  };
  const push = async (copy, branch, files) => {
    await copy.branch(branch, branch === "main" ? undefined : "main");
    await copy.write(files);
    await copy.git("add", "--all");
    await copy.run("env", ...DATED, "git", "commit", "--message", `Write ${branch}`);
    await copy.push();
  };
  const repository = async (name, files, branches) => {
    await step(() => stage.client.as("ada").repos.createInOrg({ org: "harbour", name }));
    const repo = new Repository(stage.client, { owner: "harbour", repo: name }, "ada");
    for (const login of ["mira", "wes", "wanda"]) await repo.addCollaborator(login, "maintain");
    const copy = await repo.clone("wes");
    await push(copy, "main", files);
    await copy.git("push", "origin", "main:refs/heads/v1");
    const pulls = {};
    for (const branch of branches) {
      await push(copy, branch, { [`${branch}.txt`]: `${branch}\n` });
      pulls[branch] = await step(() => repo.openPull("wes", { head: branch }));
      await settle(pulls[branch]);
    }
    return pulls;
  };

  const owned = { OWNERS: "approvers: [mira]\nreviewers: [wanda]\n" };
  const { held, task, inbox, webhook } = await repository("owned", owned, ["held", "task", "inbox", "webhook"]);
  const queued = { ".github/slipway.yml": stringify({ approval: { lgtm: 0 }, merge: { queue: {} } }) };
  const { second, first } = await repository("queued", queued, ["second", "first"]);
  if (live) await stage.client.nextSecond();

  await say(held, "wanda", "/lgtm\n/hold until the release\n/cherry-pick v1");
  await say(held, "mira", "/approve\n/merge");
  await say(held, "otto", "/lgtm");
  await say(first, "mira", "/freeze for the release");
  await say(first, "mira", "/merge");
  await say(second, "mira", "/merge");

  // GitHub fails, so one command stays a task and another stays in the inbox, each with a retry to come.
  if (live) {
    await stage.control("POST", "faults", [
      { kind: "error", status: 500, method: "PATCH", path: `/owned/issues/${task.number}` },
      { kind: "error", status: 500, method: "PATCH", path: `/owned/pulls/${task.number}` },
      { kind: "error", status: 500, method: "GET", path: `/owned/pulls/${inbox.number}` },
      { kind: "error", status: 500, path: "/graphql", body: `"owned","number":${inbox.number},` },
    ]);
  }
  await comment(inbox, "wanda", "/lgtm");
  if (live) await until("a retry is seconds away", () => hasRetryAfter(stage, 3000));
  await comment(task, "wes", "/retitle Mend the app");
  if (live) {
    await until("the task has failed", async () =>
      Object.values(await storedValues(stage)).some((value) =>
        JSON.stringify(value).match(/Mend the app.*"failures":[1-9]/),
      ),
    );
    await stage.probe.queue("events").pause();
  }
  // The queue is paused, so this webhook stays in it.
  await comment(webhook, "wanda", "/lgtm");
  await hub.webhooksSettled();
  return { held, task, inbox, webhook, first, second, comments };
}

const hasRetryAfter = async (stage, ms) =>
  (await stage.probe.queue("pull").getDelayed()).some(
    ({ timestamp, delay, data }) => data.failures && timestamp + delay > Date.now() + ms,
  );

/** The JSON that Redis holds, as lists by key or queue. It is read raw, so that no rename in `src/` can follow along. */
export async function storedValues({ redis, probe }) {
  const readers = { string: (key) => redis.mget(key), hash: (key) => redis.hvals(key) };
  const values = {};
  for (const key of await redis.keys("slipway:*")) {
    if (key.startsWith("slipway:queue:")) continue;
    const texts = (await readers[await redis.type(key)]?.(key)) ?? [];
    values[key] = texts.filter((text) => text?.startsWith("{")).map((text) => JSON.parse(text));
  }
  for (const name of QUEUES) {
    const jobs = await probe.queue(name).getJobs(["waiting", "delayed", "active"]);
    if (jobs.length > 0) values[`jobs:${name}`] = jobs.map(({ data }) => data);
  }
  return values;
}
