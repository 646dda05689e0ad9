// The runs controller on the real cluster and a real Redis, with a clock that can skip the minutes of an outage.
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { pino } from "pino";
import { afterAll, afterEach, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { until } from "../../playground/until.ts";
import { reconcileRuns } from "../../src/features/ci/runs/controller.ts";
import { afterOutage } from "../../src/features/staging/controller/fail.ts";
import { runClusters } from "../../src/features/staging/e2e/index.ts";
import { connectCluster } from "../../src/k8s/cluster.ts";
import { execInPod } from "../../src/k8s/runs/exec.ts";
import { runId } from "../../src/policy/runs/planner.ts";
import { withLease } from "../../src/store/lease.ts";
import { newRecord } from "../../src/store/pull-record.ts";
import { PullStore } from "../../src/store/pulls.ts";
import { SlotStore } from "../../src/store/slots.ts";
import { describeOnCluster, testCluster } from "../support/cluster.ts";
import { proxyToCluster } from "../support/proxy.ts";
import { startRedis } from "../support/redis.ts";

const PATIENCE = { timeoutMs: 60_000 };
/** A port that nothing listens on, inside the cluster's own network namespace. */
const NOWHERE = "127.0.0.1:1";

it("an outage's time doesn't count against a rollout", () => {
  const outage = { cause: "Away.", sinceMs: 3000, isLasting: true };
  expect(afterOutage({ phase: "deploying", startedAtMs: 1000, outage }, 60_000)).toEqual({
    phase: "deploying",
    startedAtMs: 58_000,
  });
  expect(afterOutage({ phase: "failed", resumable: { startedAtMs: 1000 }, outage }, 60_000).resumable.startedAtMs).toBe(
    58_000,
  );
});

describeOnCluster("a run during an outage", () => {
  const folder = mkdtempSync(join(tmpdir(), "slipway-outage-"));
  let redis, proxy, admin, cluster;
  let pulls = 0;
  beforeAll(async () => {
    redis = await startRedis();
    proxy = await proxyToCluster(testCluster.kubeconfig, join(folder, "kubeconfig"));
    admin = connectCluster("bystander", testCluster.kubeconfig);
    cluster = connectCluster("outages", join(folder, "kubeconfig"));
  });
  afterEach(async () => {
    vi.useRealTimers();
    vi.restoreAllMocks();
    await proxy.set();
  });
  afterAll(async () => {
    await Promise.all([redis.remove(), proxy.stop()]);
    rmSync(folder, { recursive: true });
  });

  const skipMinutes = (minutes) =>
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + minutes * 60_000, shouldAdvanceTime: true });

  async function newNamespace() {
    const name = `outage-${randomBytes(4).toString("hex")}`;
    await admin.core.createNamespace({ body: { metadata: { name } } });
    onTestFinished(() => admin.core.deleteNamespace({ name }));
    await until("it has its account", () =>
      admin.core.readNamespacedServiceAccount({ namespace: name, name: "default" }),
    );
    return name;
  }

  /** Each `pass` comes after more failed ones than Slipway bears of any other error. */
  async function ordered(namespace, image = testCluster.toolboxImage) {
    const ref = { installationId: 1, repoId: 7, owner: "acme", repo: "operator", number: ++pulls };
    const run = {
      ...{ check: "slipway/codegen/api", kind: "codegen", name: "api", sha: "a".repeat(40), image, dir: "." },
      ...{ commands: ["true"], env: {}, timeoutSeconds: 600, fingerprint: "f", attempt: 1, context: {} },
    };
    const store = new PullStore(redis.client);
    const held = (work) => withLease(redis.client, `runs:${ref.number}`, 60_000, work);
    await held((lease) => store.saveRecord(lease, ref, { ...newRecord(0, true), runs: [run] }));
    const runs = { namespace, helperImage: testCluster.toolboxImage };
    const services = {
      ...{ redis: redis.client, pulls: store, slots: new SlotStore(redis.client, 20), cluster, ref, failures: 20 },
      ...{
        settings: {
          runs,
          grants: {},
          throwaway: { templates: {} },
          results: { retentionDays: 1 },
          github: { webUrl: "https://github.example" },
        },
        log: pino({ level: "silent" }),
      },
      clusters: new Map([["main", cluster]]),
      enqueue: async () => {},
      runClusters,
    };
    async function pass() {
      await held((lease) => reconcileRuns({ ...services, lease }));
      const { outcomes, outages } = await store.runResults(ref);
      return { ended: outcomes[runId(run)]?.problem.cause, outage: outages?.[runId(run)]?.cause };
    }
    const firstNews = () =>
      until(
        "it is held up, or ends",
        async () => {
          const seen = await pass();
          return (seen.ended ?? seen.outage) && seen;
        },
        PATIENCE,
      );
    const wait = async () => (await store.runResults(ref)).waits?.[runId(run)];
    return { pass, firstNews, wait };
  }

  const heldBy = (outage) => ({ ended: undefined, outage });
  const AWAY = heldBy("Slipway can't reach the Kubernetes cluster.");

  it.each(["refuse", 429, 500, 503, { cutAfter: 0 }])("waits through %j until its own deadline", async (fault) => {
    const { pass } = await ordered("never-reached");
    await proxy.set(fault);
    expect(await pass()).toEqual(AWAY);
    skipMinutes(49);
    expect(await pass()).toEqual(AWAY);
    skipMinutes(2);
    expect((await pass()).ended).toBe(`${AWAY.outage} That has lasted past the run's deadline of 50 minutes.`);
  });

  it("waits through a connection that hangs", async () => {
    const { pass } = await ordered("never-reached");
    await proxy.set("hang");
    const { timeout } = AbortSignal;
    vi.spyOn(AbortSignal, "timeout").mockImplementation(() => timeout.call(AbortSignal, 100));
    expect(await pass()).toEqual(AWAY);
  });

  it("has as long for its pod to start as it had before the outage", async () => {
    const namespace = await newNamespace();
    const quota = { metadata: { name: "none" }, spec: { hard: { pods: "0" } } };
    await admin.core.createNamespacedResourceQuota({ namespace, body: quota });
    const { pass } = await ordered(namespace);
    await until("it has a Job", async () => {
      await pass();
      return (await admin.batch.listNamespacedJob({ namespace })).items.length;
    });
    await proxy.set(503);
    expect(await pass()).toEqual(AWAY);
    skipMinutes(30);
    await proxy.set();
    expect(await pass()).toEqual(heldBy(undefined));
    skipMinutes(5);
    expect(await pass()).toEqual(heldBy(undefined));
    skipMinutes(6);
    expect((await pass()).ended).toMatch(/the pod/);
  });

  it.each([
    ["full", "1", 720],
    ["closed", "0", 10],
  ])("waits no longer for a %s quota on Jobs than for one on pods", async (_kind, jobs, minutes) => {
    const namespace = await newNamespace();
    const template = { spec: { restartPolicy: "Never", containers: [{ name: "a", image: "any" }] } };
    const neighbour = { metadata: { name: "neighbour" }, spec: { suspend: true, template } };
    await admin.batch.createNamespacedJob({ namespace, body: neighbour });
    const quota = { metadata: { name: "team" }, spec: { hard: { "count/jobs.batch": jobs } } };
    await admin.core.createNamespacedResourceQuota({ namespace, body: quota });
    await until("the quota has counted", async () => {
      const { status } = await admin.core.readNamespacedResourceQuota({ namespace, name: "team" });
      return status.used?.["count/jobs.batch"] === "1";
    });
    const { pass, wait } = await ordered(namespace);
    await until("the run is in line", async () => (await pass()) && wait());
    skipMinutes(minutes - 1);
    expect(await pass()).toEqual(heldBy(undefined));
    skipMinutes(2);
    expect((await pass()).ended).toBe(`The namespace's quota had no room for the Job within ${minutes * 60} s.`);
  });

  it.each(["jobs", "pods"])("waits for an admission webhook on %s that is down", async (resource) => {
    const namespace = await newNamespace();
    const webhook = await admin.objects.create({
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "ValidatingWebhookConfiguration",
      metadata: { name: namespace },
      webhooks: [
        {
          name: "policy.example.org",
          clientConfig: { url: `https://${NOWHERE}` },
          namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
          rules: [
            { apiGroups: ["*"], apiVersions: ["v1"], operations: ["CREATE"], resources: [resource, "configmaps"] },
          ],
          ...{ sideEffects: "None", admissionReviewVersions: ["v1"] },
        },
      ],
    });
    onTestFinished(() => admin.objects.delete(webhook).catch(() => {}));
    const probe = { namespace, dryRun: "All", body: { metadata: { name: "probe" } } };
    await until("it is in force", () =>
      admin.core.createNamespacedConfigMap(probe).then(
        () => false,
        ({ code }) => code === 500,
      ),
    );

    const { pass, firstNews } = await ordered(namespace, `${testCluster.registry}/absent:1`);
    const down = heldBy("The cluster can't reach its admission webhook `policy.example.org`.");
    expect(await firstNews()).toEqual(down);
    skipMinutes(20);
    expect(await pass()).toEqual(down);
    vi.useRealTimers();
    await admin.objects.delete(webhook);
    expect(await until("its pod gets as far as pulling", async () => (await pass()).ended, PATIENCE)).toContain(
      "absent:1",
    );
  });

  it("waits for a registry that is down", async () => {
    const { pass, firstNews } = await ordered(await newNamespace(), `${NOWHERE}/tools:1`);
    const down = heldBy(`The cluster can't reach the registry of \`${NOWHERE}/tools:1\`.`);
    expect(await firstNews()).toEqual(down);
    skipMinutes(20);
    expect(await pass()).toEqual(down);
  });

  it("tells a slow command in its pod from an exec that hangs, is cut or is turned away", async () => {
    const namespace = await newNamespace();
    const containers = [{ name: "idle", image: testCluster.toolboxImage }];
    const body = { metadata: { name: "idle" }, spec: { containers, terminationGracePeriodSeconds: 0 } };
    await admin.core.createNamespacedPod({ namespace, body });
    const exec = (script, more) =>
      execInPod(cluster, {
        ...{ namespace, pod: "idle", container: "idle", command: ["sh", "-c", script] },
        ...{ timeoutMs: 20_000, silenceMs: 1500, maxOutputBytes: 1e6, ...more },
      });
    await until("the pod runs", () => exec("true"), PATIENCE);
    expect(await exec("sleep 5; exit 3")).toMatchObject({ exitCode: 3 });

    const away = { name: "Unavailable", message: "Slipway can't reach the job's pod." };
    for (const fault of ["hang", "refuse"]) {
      const output = new PassThrough().once("data", () => proxy.set(fault));
      await expect(exec("echo begun; sleep 60", { output })).rejects.toMatchObject(away);
      await expect(exec("true")).rejects.toMatchObject(away);
      await proxy.set();
    }
    await proxy.set(503);
    await expect(exec("true")).rejects.toMatchObject(away);
  });
});
