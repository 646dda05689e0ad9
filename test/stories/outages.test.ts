import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, afterEach, expect, it, onTestFinished } from "vitest";
import { execInPod } from "../../src/k8s/runs/exec.ts";
import { OverviewStore } from "../../src/store/overviews.ts";
import { PUSHES_NUMBER } from "../../src/store/pushes.ts";
import { WorkQueues } from "../../src/store/queues.ts";
import { startBucket } from "../support/bucket.ts";
import { describeOnCluster, testCluster } from "../support/cluster.ts";
import { proxyTo, proxyToCluster } from "../support/proxy.ts";
import { enqueue, underTest } from "../support/queue.ts";
import { until, useStage } from "../support/stage.ts";
import {
  cluster,
  configMap,
  deployed,
  deployment,
  grantsWith,
  plain,
  running,
  SERVING,
  says,
} from "../support/staging.ts";

const namespace = "outage-stories";
const image = testCluster?.toolboxImage;
const WAIT = "until [ -e /tmp/go ]; do sleep 0.2; done";
const NO_CLUSTER = "Slipway can't reach the Kubernetes cluster.";

const folder = mkdtempSync(join(tmpdir(), "slipway-outages-"));
const bucket = testCluster && (await startBucket());
const proxies = bucket && {
  cluster: await proxyToCluster(testCluster.kubeconfig, join(folder, "kubeconfig")),
  bucket: await proxyTo(bucket.env.SLIPWAY_S3_ENDPOINT),
  registry: await proxyTo(`http://${testCluster.registry}`),
};
const everyProxy = (change) => Promise.all(Object.values(proxies ?? {}).map(change));
afterEach(() => everyProxy((proxy) => proxy.set()));
afterAll(async () => {
  await Promise.all([everyProxy((proxy) => proxy.stop()), bucket?.stop()]);
  rmSync(folder, { recursive: true });
});

describeOnCluster("an outage is not a verdict", () => {
  const registry = new URL(proxies.registry.url).host;
  const stage = useStage({
    cluster: testCluster,
    env: {
      ...bucket.env,
      ...grantsWith({ "harbour/*": { staging: { registries: [registry] } } }),
      SLIPWAY_S3_ENDPOINT: proxies.bucket.url,
      KUBECONFIG: join(folder, "kubeconfig"),
      SLIPWAY_JOBS_NAMESPACE: namespace,
    },
  });

  const idOf = async ({ api, ref }) => (await api.repos.get(ref)).data.id;
  const ownedBy = async (repo) => ({ namespace, labelSelector: `slipway.dev/repository=${await idOf(repo)}` });
  const jobsOf = async (repo) => (await cluster.batch.listNamespacedJob(await ownedBy(repo))).items;
  const podsOf = async (repo) => (await cluster.core.listNamespacedPod(await ownedBy(repo))).items;
  const started = (repo, count) =>
    until(`${count} runs have started`, async () => {
      const jobs = (await jobsOf(repo)).filter(({ metadata }) => metadata.annotations["slipway.dev/started-at"]);
      return jobs.length === count && jobs;
    });
  async function letFinish(repo) {
    for (const { metadata } of await podsOf(repo)) {
      const request = { namespace, pod: metadata.name, container: "job", timeoutMs: 30_000, maxOutputBytes: 1000 };
      // The container may end before this does.
      await execInPod(cluster, { ...request, command: ["touch", "/tmp/go"] }).catch(() => {});
    }
  }
  const shows = (pr, name, title, sha) =>
    until(`${name} says "${title}"`, async () => {
      const check = await pr.check(name, sha);
      if (check.status === "completed" || check.output.title.includes(title)) return check;
      throw new Error(check.output.title);
    }).then((check) => {
      expect(check.output.title).toContain(title);
      return check;
    });

  /** Until the returned function is called, the controllers get reconciles such as come after an hour of failed ones. */
  function wearOut(controllers) {
    const workQueues = new WorkQueues(stage.redis);
    const wake = async ([controller, repo, number]) => {
      const known = await new OverviewStore(stage.redis).repository(await idOf(repo));
      await workQueues.enqueue(controller, { pull: { ...known, number }, failures: 20 });
    };
    let round;
    const timer = setInterval(() => {
      round = Promise.all(controllers.map(wake));
    }, 1000);
    onTestFinished(() => clearInterval(timer));
    return async () => {
      clearInterval(timer);
      await round;
    };
  }

  it("jobs, generators, push jobs and candidates that end while the cluster is away get their true verdicts", async () => {
    const jobs = {
      unit: { image, run: [WAIT, "echo all is well"] },
      lint: { image, run: [WAIT, "exit 3"] },
      publish: { image, on: "push", branches: ["release"], run: WAIT },
    };
    const codegen = { api: { image, run: [WAIT, "echo new >generated.txt"] } };
    const repo = await stage.repository({ config: { jobs, codegen } });
    const queued = await stage.repository({
      config: { approval: { lgtm: 0 }, merge: { queue: {} }, jobs: { e2e: { image, on: "queue", run: WAIT } } },
    });
    const { pr } = await stage.open(repo);
    const release = await repo.clone();
    await release.branch("release");
    const pushed = await release.commit("Release it", { "release.txt": "1\n" });
    await release.push();
    const { pr: member } = await stage.open(queued);
    await enqueue(member);
    const [candidate] = await underTest(queued, "change.txt");
    const names = (jobs) => jobs.map(({ metadata }) => metadata.uid).sort();
    const before = names([...(await started(repo, 4)), ...(await started(queued, 1))]);
    const checks = [
      [pr, "slipway/job/unit"],
      [pr, "slipway/job/lint"],
      [pr, "slipway/codegen/api"],
      [pr, "slipway/job/publish", pushed],
      [member, "slipway/job/e2e", candidate],
    ];

    await proxies.cluster.set(503);
    const rest = wearOut([
      ["runs", repo, pr.number],
      ["runs", repo, PUSHES_NUMBER],
      ["runs", queued, PUSHES_NUMBER],
    ]);
    for (const [pull, name, sha] of checks) {
      const { status, output } = await shows(pull, name, NO_CLUSTER, sha);
      expect([status, output.summary]).toEqual(["in_progress", expect.stringContaining("keeps trying")]);
    }
    await proxies.cluster.set();
    for (const [pull, name, sha] of checks) await shows(pull, name, "Running", sha);

    await proxies.cluster.set("refuse");
    await Promise.all([letFinish(repo), letFinish(queued)]);
    for (const [pull, name, sha] of checks) await shows(pull, name, NO_CLUSTER, sha);
    expect(names([...(await jobsOf(repo)), ...(await jobsOf(queued))])).toEqual(before);
    await rest();
    await proxies.cluster.set();

    expect((await shows(pr, "slipway/job/unit", "Passed")).output.summary).toContain("all is well");
    await shows(pr, "slipway/job/lint", "Failed with exit code 3");
    await shows(pr, "slipway/codegen/api", "1 generated file out of date");
    await shows(pr, "slipway/job/publish", "Passed", pushed);
    await stage.merged(member);
    await until("no pod is left", async () => [...(await podsOf(repo)), ...(await podsOf(queued))].length === 0);
  });

  it("a job's results outlast cut streams and the bucket's absence, and its verdict even a bucket that stays away", async () => {
    const run = ['head -c 3000000 /dev/zero >"$ARTIFACTS/big"', "echo all is well", WAIT];
    const repo = await stage.repository({ config: { jobs: { early: { image, run }, late: { image, run } } } });
    const { pr } = await stage.open(repo);
    const jobs = await started(repo, 2);
    const rest = wearOut([["runs", repo, pr.number]]);
    await proxies.cluster.set({ cutAfter: 1_000_000 });
    await letFinish(repo);
    await shows(pr, "slipway/job/late", "Slipway can't reach the job's pod.");

    await proxies.bucket.set(503);
    await proxies.cluster.set();
    await shows(pr, "slipway/job/late", "Slipway can't reach the bucket");
    const { name } = jobs.find(({ metadata }) => metadata.annotations["slipway.dev/name"] === "early").metadata;
    const body = [{ op: "replace", path: "/spec/activeDeadlineSeconds", value: 240 }];
    await cluster.batch.patchNamespacedJob({ namespace, name, body });
    const { summary } = (await shows(pr, "slipway/job/early", "Passed")).output;
    expect(summary).toMatch(/couldn't store the log and 1 artifact.*all is well/s);
    expect(summary).not.toContain("The whole log");

    await rest();
    await proxies.bucket.set();
    const [, artifacts] = /\[1 artifact\]\((.+?)\)/.exec(
      (await shows(pr, "slipway/job/late", "Passed")).output.summary,
    );
    expect((await (await fetch(`${artifacts}big`)).arrayBuffer()).byteLength).toBe(3_000_000);
  });

  it("a deployment, a teardown and the watch on an environment say what is away, and carry on", async () => {
    const repo = await stage.repository({ config: plain({ images: { HELPER_IMAGE: `${registry}/toolbox:1` } }) });
    const deploy = (branch) =>
      deployed(stage, repo, {
        branch,
        files: { "deploy/app.yaml": deployment({ ...SERVING, env: [{ name: "HELPER_IMAGE" }] }) },
      });
    const [watched, leaving] = [await deploy("watched"), await deploy("leaving")];
    for (const { pr, sha } of [watched, leaving]) await running(pr, sha);

    await Promise.all([proxies.cluster.set(429), proxies.registry.set(503)]);
    const coming = await deploy("coming");
    await leaving.pr.comment("mira", "/undeploy-staging");
    const rest = wearOut([watched, leaving, coming].map(({ pr }) => ["staging", repo, pr.number]));
    expect(await says(watched.pr, NO_CLUSTER)).toContain("can't tell how");
    // The watch may tell of the outage before the command is taken.
    await says(leaving.pr, "Removing");
    expect(await says(leaving.pr, NO_CLUSTER)).toMatch(/^(?!.*force).*Removing/s);
    expect(await says(coming.pr, "Slipway can't reach the registry")).toContain("Deploying");
    await proxies.registry.set();
    expect(await says(coming.pr, NO_CLUSTER)).toContain("Deploying");
    await watched.pr.comment("mira", "/staging-status");
    await says(watched.pr, "Type the command again later");

    await rest();
    await proxies.cluster.set();
    await running(watched.pr, watched.sha);
    expect(await running(coming.pr, coming.sha)).not.toContain("reach");
    expect(await says(leaving.pr, "has been removed")).not.toContain("reach");
    await Promise.all([watched, coming].map(({ pr }) => pr.close("ada")));
  });

  it("a deployment fails once one outage has outlasted its time limit", async () => {
    const repo = await stage.repository({ config: plain({ timeout: "2s" }) });
    await proxies.cluster.set("refuse");
    const { pr } = await deployed(stage, repo, { files: { "deploy/app.yaml": configMap("app") } });
    expect(await says(pr, "failed")).toContain(`${NO_CLUSTER} That has lasted past the time limit of 2 seconds.`);
  });
});
