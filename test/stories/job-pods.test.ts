import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { Exec } from "@kubernetes/client-node";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { stringify } from "yaml";
import { connectCluster } from "../../src/k8s/cluster.ts";
import { recordedGlimpse } from "../../src/k8s/runs/record.ts";
import { describeOnCluster, story, testCluster } from "../support/cluster.ts";
import { schedulesOf } from "../support/schedules.ts";
import { until, useStage } from "../support/stage.ts";

const image = testCluster?.toolboxImage;
const namespace = "job-stories";
const LONG = 600_000;
const WAIT = "until [ -e /tmp/go ]; do sleep 0.2; done";
const job = (run, more) => ({ image, run, ...more });
const eventually = (description, condition) => until(description, condition, { timeoutMs: 400_000 });

describeOnCluster("jobs on real pods", () => {
  const folder = mkdtempSync(join(tmpdir(), "slipway-grants-"));
  const grants = join(folder, "grants.yml");
  writeFileSync(
    grants,
    stringify({ repositories: { "harbour/vault": { secrets: "login", resources: { memory: "256Mi" } } } }),
  );
  afterAll(() => rmSync(folder, { recursive: true }));
  const env = { SLIPWAY_GRANTS_FILE: grants, SLIPWAY_JOBS_NAMESPACE: namespace, SLIPWAY_LEASE_SECONDS: "6" };
  const stage = useStage({ cluster: testCluster, env });
  const cluster = testCluster && connectCluster("bystander", testCluster.kubeconfig);

  const ownedBy = async ({ api, ref }) => ({
    namespace,
    labelSelector: `slipway.dev/repository=${(await api.repos.get(ref)).data.id}`,
  });
  const pods = async (repo) => (await cluster.core.listNamespacedPod(await ownedBy(repo))).items;
  const jobs = async (repo) => (await cluster.batch.listNamespacedJob(await ownedBy(repo))).items;
  const running = (repo, { but, count = 1 } = {}) =>
    eventually(`${count} pods run`, async () => {
      const isUp = ({ status }) => status.containerStatuses?.every(({ state }) => state.running);
      const names = (await pods(repo))
        .filter(isUp)
        .map(({ metadata }) => metadata.name)
        .filter((name) => name !== but);
      return names.length === count && names;
    });
  const letFinish = (pod) =>
    new Promise((resolve, reject) => {
      const exec = new Exec(cluster.config);
      exec
        .exec(namespace, pod, "job", ["touch", "/tmp/go"], new PassThrough(), null, null, false, resolve)
        .catch(reject);
    });
  const cleared = (repo) =>
    eventually(
      "nothing is left on the cluster",
      async () => [...(await jobs(repo)), ...(await pods(repo))].length === 0,
    );
  const checks = async ({ api, ref }, sha, name) => {
    const query = { ...ref, ref: sha, check_name: `slipway/job/${name}`, filter: "all" };
    return (await api.checks.listForRef(query)).data.check_runs.sort((a, b) => a.id - b.id);
  };
  const ended = (repo, sha, name, attempts = 1) =>
    eventually(`${name} has ended`, async () => {
      const all = await checks(repo, sha, name);
      return all.length >= attempts && all.at(-1).status === "completed" && all.at(-1);
    });
  const open = async (jobs, options) => {
    const repo = await stage.repository({ config: { jobs }, ...options });
    const { pr, copy } = await stage.open(repo);
    return { repo, pr, copy, sha: await pr.head() };
  };

  story("a job sees its head merged into the base, with Prow's variables", async () => {
    const run = [
      "cat ours.txt change.txt",
      'echo "$JOB_TYPE $PULL_REFS"',
      'test "$(git rev-parse HEAD^2)" = "$PULL_PULL_SHA"',
    ];
    const repo = await stage.repository({ config: { jobs: { unit: job(run, { env: { JOB_TYPE: "forged" } }) } } });
    const copy = await repo.clone("wes");
    await copy.branch("change");
    const sha = await copy.commit("Make a change", { "change.txt": "from the head\n" });
    await copy.push();
    const base = await stage.land(repo, { "ours.txt": "from the base\n" });
    const pr = await repo.openPull("wes", { head: "change" });

    const { conclusion, output } = await ended(repo, sha, "unit");
    expect(output.summary).toContain(`from the base\nfrom the head\npresubmit main:${base},${pr.number}:${sha}`);
    expect(conclusion).toBe("success");
  });

  story("a deleted pod is run again, and its check never fails", async () => {
    const { repo, sha } = await open({ unit: job(WAIT) });
    const [first] = await running(repo);
    await cluster.core.deleteNamespacedPod({ namespace, name: first });
    await letFinish(...(await running(repo, { but: first })));
    await ended(repo, sha, "unit");
    expect((await checks(repo, sha, "unit")).map(({ conclusion }) => conclusion)).toEqual(["success"]);
  });

  /** Stands in for the kubelet of a full node, whose figure leaves out the checkout and the home. */
  const crowdOut = (name) => {
    const message =
      "The node was low on resource: ephemeral-storage. Container job was using 48Ki, request is 0, has larger consumption of ephemeral-storage. ";
    const value = { type: "DisruptionTarget", status: "True", reason: "TerminationByKubelet", message };
    const body = [{ op: "add", path: "/status/conditions/-", value }];
    return cluster.core.patchNamespacedPodStatus({ namespace, name, body });
  };

  story("a job whose node runs out of disk gets one more go, and then fails with its log", async () => {
    const { repo, sha } = await open({ unit: job(["echo filling the checkout", WAIT]) });
    const started = async (but) => {
      const [pod] = await running(repo, { but });
      await eventually("its log has been read", async () =>
        (await jobs(repo)).some((job) => pod.startsWith(job.metadata.name) && recordedGlimpse(job)?.log),
      );
      return pod;
    };
    const first = await started();
    await crowdOut(first);
    await crowdOut(await started(first));

    const { output } = await ended(repo, sha, "unit");
    expect(output.summary).toMatch(/ran out of disk.*write less.*filling the checkout/s);
    expect((await checks(repo, sha, "unit")).map(({ conclusion }) => conclusion)).toEqual(["failure"]);
    await cleared(repo);
  });

  story("a push cancels the job of the old head, and closing that of the new", async () => {
    const { repo, pr, copy, sha } = await open({ unit: job(WAIT) });
    const [first] = await running(repo);
    const next = await stage.push(pr, copy, { "change.txt": "two\n" });
    expect((await ended(repo, sha, "unit")).conclusion).toBe("cancelled");
    await running(repo, { but: first });
    await pr.close("wes");
    expect((await ended(repo, next, "unit")).conclusion).toBe("cancelled");
    await cleared(repo);
  });

  story("a Secret that isn't granted is refused, and one that is granted is masked", async () => {
    await cluster.core.createNamespace({ body: { metadata: { name: namespace } } }).catch((error) => {
      if (error.code !== 409) throw error;
    });
    const body = { metadata: { name: "login" }, stringData: { password: "correct-horse" } };
    await cluster.core.createNamespacedSecret({ namespace, body });
    const secrets = [{ name: "login", env: { PASSWORD: "password" } }];
    const unit = job('echo "$PASSWORD has $(printf %s "$PASSWORD" | wc -c) letters"', { secrets });
    const [granted, other] = await Promise.all([open({ unit }, { name: "vault" }), open({ unit })]);

    const refused = await ended(other.repo, other.sha, "unit");
    expect([refused.conclusion, await jobs(other.repo)]).toEqual(["failure", []]);
    expect(refused.output.summary).toContain("`secrets: [login]`");
    const { output } = await ended(granted.repo, granted.sha, "unit");
    expect(output.summary).toContain("has 13 letters");
    expect(JSON.stringify(output) + stage.playground.bot.logs()).not.toContain("correct-horse");
  });

  story("a push runs its jobs in order, takes over from the push that it cancels, and can be re-run", async () => {
    const repo = await stage.repository();
    const onPush = { on: "push", paths: ["src/**"] };
    const jobsOnPush = {
      build: job([`if [ -e slow ]; then ${WAIT}; fi`, 'echo "$JOB_TYPE $PULL_REFS"'], onPush),
      publish: job("true", { ...onPush, needs: ["build"] }),
      docs: job("true", { on: "push", paths: ["docs/**"] }),
      release: job("true", { on: "push", branches: ["release-*"] }),
    };
    await eventually("the first push has been dealt with", async () => {
      await stage.playground.hub.webhooksSettled();
      const { id } = (await repo.api.repos.get(repo.ref)).data;
      return !(await stage.probe.hasJobs(["events"])) && !(await stage.redis.exists(`slipway:push-inbox:${id}`));
    });
    const config = stringify({ jobs: jobsOnPush });
    const first = await stage.land(repo, { ".github/slipway.yml": config, "src/a.go": "a\n", slow: "\n" });
    await running(repo);
    expect((await checks(repo, first, "publish")).map(({ status }) => status)).toEqual(["queued"]);

    const copy = await repo.clone();
    const second = await copy.commit("Speed up", { slow: null });
    await copy.push();
    await copy.branch("cherry-pick-1-to-main");
    const backport = await copy.commit("Backport", { "src/a.go": "b\n" });
    await copy.push();
    for (const name of ["build", "publish"]) expect((await ended(repo, first, name)).conclusion).toBe("cancelled");
    expect((await ended(repo, second, "build")).output.summary).toContain(`postsubmit main:${second}`);
    const published = await ended(repo, second, "publish");
    expect(published.conclusion).toBe("success");

    await repo.api.checks.rerequestRun({ ...repo.ref, check_run_id: published.id });
    expect((await ended(repo, second, "publish", 2)).conclusion).toBe("success");
    expect(await checks(repo, second, "build")).toHaveLength(1);
    const unrun = [checks(repo, second, "docs"), checks(repo, second, "release"), checks(repo, backport, "build")];
    expect((await Promise.all(unrun)).flat()).toEqual([]);
    await cleared(repo);
  });

  story("a scheduled job's issue is open for as long as it fails, and a tag's job can describe its tag", async () => {
    const nightly = job(['echo "$JOB_TYPE on $(git branch --list main)."', "test -e mended"], {
      on: "schedule",
      cron: "@yearly",
    });
    const release = job('echo "$JOB_TYPE $PULL_BASE_REF is $(git describe)."', { on: "tag", tags: "v*" });
    const repo = await stage.repository({ config: { jobs: { nightly, release } } });
    const { tick, issues } = await schedulesOf(stage, repo);
    await tick("nightly");
    const { body } = await eventually("it has an issue", async () => (await issues())[0]);
    expect(body).toMatch(/periodic on\W+main\./);
    const [, runPage] = /\[This run, with its log\]\((.+?)\)/.exec(body);
    expect(await (await fetch(runPage)).text()).toContain("Scheduled on");

    const copy = await repo.clone();
    const sha = await copy.commit("Mend it", { mended: "\n" });
    await copy.git("tag", "-am", "The first", "v1.0");
    await copy.git("push", "--follow-tags");
    await tick("nightly");
    await eventually("the issue is closed", async () => (await issues())[0].state === "closed");
    expect((await ended(repo, sha, "release")).output.summary).toContain("postsubmit v1.0 is v1.0.");
    await cleared(repo);
  });

  it("a worker killed in mid-run reports that same pod's result, with no second pod", { timeout: LONG }, async () => {
    const { repo, sha } = await open({ unit: job([WAIT, 'echo "ran on $(hostname)"']) });
    const [pod] = await running(repo);
    await eventually(
      "it has its checkout",
      async () => (await jobs(repo))[0].metadata.annotations["slipway.dev/started-at"],
    );
    await stage.playground.bot.stop("SIGKILL");
    await letFinish(pod);
    await stage.playground.bot.start();

    expect((await ended(repo, sha, "unit")).output.summary).toContain(`ran on ${pod}`);
    await cleared(repo);
    const { items } = await cluster.core.listNamespacedEvent({ namespace, fieldSelector: "reason=SuccessfulCreate" });
    const created = items.map(({ metadata, message }) => ({ at: Number(metadata.resourceVersion), message }));
    expect(created.sort((a, b) => a.at - b.at).at(-1).message).toBe(`Created pod: ${pod}`);
  });

  it("a job's check says that it waits for a full quota, and passes once there is room", {
    timeout: LONG,
  }, async () => {
    const body = { metadata: { name: "team" }, spec: { hard: { "count/jobs.batch": "1" } } };
    const first = await open({ unit: job(WAIT) });
    const [pod] = await running(first.repo);
    await cluster.core.createNamespacedResourceQuota({ namespace, body });
    onTestFinished(() => cluster.core.deleteNamespacedResourceQuota({ namespace, name: "team" }));
    const { repo, sha } = await open({ unit: job("true") });
    const { status, output } = await eventually("the check tells", async () =>
      (await checks(repo, sha, "unit")).find(({ output }) => output.title.includes("quota")),
    );
    expect([status, output.title]).toEqual(["in_progress", "It waits for room in the namespace's quota."]);

    await letFinish(pod);
    await ended(repo, sha, "unit");
    expect((await checks(repo, sha, "unit")).map(({ conclusion }) => conclusion)).toEqual(["success"]);
    await cleared(repo);
  });

  it("a freed slot goes to the repository that has none, ahead of older jobs", { timeout: LONG }, async () => {
    await stage.playground.bot.stop();
    await stage.playground.bot.start({ SLIPWAY_MAX_PODS: "2" });
    const busy = await open({ a: job(WAIT), b: job(WAIT), c: job(WAIT) });
    const [quiet, [first]] = await Promise.all([open({ unit: job(WAIT) }), running(busy.repo, { count: 2 })]);
    await eventually(
      "both are in line",
      async () => JSON.parse(await stage.redis.get("slipway:slots")).shares.length === 2,
    );
    expect([(await jobs(busy.repo)).length, (await jobs(quiet.repo)).length]).toEqual([2, 0]);

    await letFinish(first);
    await eventually("the quiet one has its Job", async () => (await jobs(quiet.repo)).length === 1);
    expect(await jobs(busy.repo)).toHaveLength(1);

    await Promise.all([busy.pr.close("wes"), quiet.pr.close("wes")]);
    await eventually("every slot is free", async () => !(await stage.redis.exists("slipway:slots")));
    await Promise.all([cleared(busy.repo), cleared(quiet.repo)]);
  });
});
