import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it, vi } from "vitest";
import { execInPod } from "../../src/k8s/runs/exec.ts";
import { pullsWithRuns, removeRuns } from "../../src/k8s/runs/index.ts";
import { readLogEnd } from "../../src/k8s/runs/pod.ts";
import { RECEIVE_PACK } from "../../src/k8s/runs/scripts.ts";
import { describeOnCluster, testCluster } from "../support/cluster.ts";
import { connectWithOnly } from "./limited-account.ts";
import { PATIENTLY, useRuns } from "./runs-support.ts";

describeOnCluster("runs", () => {
  const { instance, cluster, settings, folder, sample, packOf, runOf, namespaceWith, createSecret } = useRuns();

  it.concurrent("runs commands as written, in one shell, in a real checkout, with no credentials", async () => {
    const commands = [
      "git status --porcelain; git log --format=%H trunk; pwd",
      `WORD='it'"'"'s'`,
      "echo \"$WORD $(echo TEXT) $TEXT\"; echo '$$ $(TEXT)'",
      'touch "$HOME/cache"; mkdir ../bin; touch ../bin/ignored',
      "test ! -e /var/run/secrets/kubernetes.io; test ! -e /slipway/private",
      "grep -E '^(NoNewPrivs|Seccomp|CapEff):' /proc/self/status",
    ];
    const run = runOf(commands, { dir: "api", env: { TEXT: "$(HOME) $$" } });
    const outcome = await run.outcome();

    expect(outcome).toMatchObject({ exitCode: 0, changes: { files: [], fileCount: 0, diff: "", truncated: false } });
    expect(outcome.logTail.trimEnd().split("\n")).toEqual([
      sample.commit,
      "/slipway/checkout/api",
      "it's TEXT $(HOME) $$",
      "$$ $(TEXT)",
      "CapEff:\t00000000000000cb",
      "NoNewPrivs:\t1",
      "Seccomp:\t2",
    ]);
    expect(outcome.tree).toBe(sample.tree);
    expect(Object.keys(run.got)).toEqual(["secrets", "log"]);
    expect(run.checkout).toHaveBeenCalledOnce();
    expect(run.dispose).toHaveBeenCalledOnce();
    const namespace = await cluster.core.readNamespace({ name: instance });
    expect(namespace.metadata.labels["pod-security.kubernetes.io/enforce"]).toBe("baseline");

    const pod = await vi.waitUntil(
      async () => (await run.pods()).find((p) => p.status.phase === "Succeeded"),
      PATIENTLY,
    );
    await cluster.core.deleteNamespacedPod({ namespace: instance, name: pod.metadata.name });
    expect(await run.step()).toEqual({ state: "finished", outcome });
  });

  it.concurrent("finds every kind of drift, though a non-root generator commits it and locks it away", async () => {
    const run = runOf([
      'test "$(id -u)" = 1234; git diff-index --quiet HEAD; touch "$HOME/cache" "$ARTIFACTS/report"',
      "echo '// new' >>api/types.go; rm old.txt; chmod +x tool.sh; printf '\\0\\1' >logo.png",
      "echo odd >'-ü \"a\"\tb\nc'",
      "git add -A; git -c user.name=G -c user.email=g@example.org commit -qm Generated",
      "mkdir locked; echo x >locked/file; echo locked >>.git/info/exclude; chmod 0 locked/file locked",
    ]);
    await run.createAltered((pod) => Object.assign(pod.containers[1].securityContext, { runAsUser: 1234 }));
    const outcome = await run.outcome();

    expect(outcome).toMatchObject({ exitCode: 0, logTail: "" });
    expect(outcome.changes.files).toEqual([
      { path: '-ü "a"\tb\nc', status: "added", binary: false },
      { path: "api/types.go", status: "modified", binary: false },
      { path: "locked/file", status: "added", binary: false },
      { path: "logo.png", status: "added", binary: true },
      { path: "old.txt", status: "deleted", binary: false },
      { path: "tool.sh", status: "modified", binary: false },
    ]);
    expect(outcome.changes.diff).toContain(" package api\n+// new\n");

    const cwd = dirname(dirname(sample.packFile));
    const applied = execFileSync("git", ["apply", "--check", "--summary"], { cwd, input: run.got.patch }).toString();
    expect(applied).toContain("create mode 100644 logo.png");
  });

  it.concurrent("caps a flood of changes and of output, and keeps a log whole that the kubelet rotates", async () => {
    const flood = [
      "seq 200000 >big; for n in $(seq 600); do echo $n >file$n; done",
      "sleep 600 &",
      "yes $(seq -s '' 999) | head -c 22000000; seq 90000 | tr -d '\\n'; echo END >/dev/stderr",
    ];
    const run = runOf(flood, { slowly: true });
    const { changes, logTail } = await run.outcome();
    expect(run.got.log.length).toBe(22_000_000 + 438_894 + 4);
    expect(changes).toMatchObject({ fileCount: 601, truncated: true });
    expect([changes.files.length, changes.diff.length, logTail.length]).toEqual([500, 64 * 1024, 16 * 1024]);
    expect(logTail.endsWith("90000END\n")).toBe(true);
  });

  it.concurrent("stops at the first failure, and gives racing workers one pod and one outcome", async () => {
    const run = runOf(["touch drift; echo broken >&2", "(exit 3) && echo unreached", "echo unreached"]);
    const [outcome, other] = await Promise.all([run.outcome(), run.outcome()]);
    expect(outcome).toMatchObject({ kind: "exited", exitCode: 3, logTail: "broken\n" });
    expect(outcome).not.toHaveProperty("changes");
    expect(other).toEqual(outcome);
    expect(await run.pods()).toHaveLength(1);
  });

  it.concurrent("names a missing folder", async () => {
    const outcome = await runOf(["true"], { dir: "no where" }).outcome();
    expect(outcome).toMatchObject({ exitCode: 1, logTail: expect.stringContaining('no folder "no where"') });
  });

  it.concurrent("doesn't call a checkout clean when git can't compare it", async () => {
    const outcome = await runOf(["git init -q nested; touch nested/file"]).outcome();
    expect(outcome).toMatchObject({ reason: "cannot-collect", problem: { detail: expect.stringContaining("nested") } });
  });

  it.concurrent("sends a large checkout again after an interrupted upload", async () => {
    const run = runOf(["wc -c <blob"], { pack: packOf({ blob: randomBytes(20_000_000) }) });
    await run.step();
    const pod = await vi.waitUntil(async () => (await run.pods()).find((p) => p.status.phase === "Running"), PATIENTLY);
    const interrupted = execInPod(cluster, {
      namespace: instance,
      pod: pod.metadata.name,
      container: "helper",
      command: ["sh", "-c", RECEIVE_PACK, "sh", "20000000", "checkout"],
      async *input() {
        for (let chunk = 0; chunk < 100; chunk++) yield Buffer.alloc(65536);
        throw new Error("the worker died");
      },
      timeoutMs: 30_000,
      maxOutputBytes: 1000,
    });
    await expect(interrupted).rejects.toThrow("the worker died");
    expect(await run.outcome()).toMatchObject({ exitCode: 0, logTail: "20000000\n", changes: { fileCount: 0 } });
  });

  it.concurrent("sends a large pack's index with it, which a job of any user can read", async () => {
    const made = packOf({ blob: randomBytes(2_000_000) });
    const cwd = dirname(made.packFile);
    // The helper would write version 2.
    const script = "git rev-list --objects --no-walk HEAD | git pack-objects -q --index-version=1 commit";
    const checksum = execFileSync("sh", ["-ec", script], { cwd, encoding: "utf8" }).trim();
    const pack = { ...made, packFile: `${cwd}/commit-${checksum}.pack` };
    const run = runOf(["git fsck --no-progress", "cat .git/objects/pack/*.idx | wc -c"], { pack });
    await run.createAltered((pod) => Object.assign(pod.containers[1].securityContext, { runAsUser: 1234 }));
    const { size } = statSync(`${cwd}/commit-${checksum}.idx`);
    expect(await run.outcome()).toMatchObject({ exitCode: 0, logTail: `${size}\n`, changes: { fileCount: 0 } });
  });

  it.concurrent("explains a checkout that lacks the commit", async () => {
    const outcome = await runOf(["true"], { pack: { ...sample, commit: "1".repeat(40) } }).outcome();
    expect(outcome).toMatchObject({ reason: "cannot-start", problem: { detail: expect.stringContaining("fatal") } });
  });

  it.concurrent("stops commands that overrun, and remembers why", async ({ expect }) => {
    const run = runOf(["echo hanging; sleep 600"]);
    await run.until("running");
    const [pod] = await run.pods();
    await expect.poll(async () => `${await readLogEnd(cluster, pod)}`, PATIENTLY).toBe("hanging\n");
    run.spec.timeoutSeconds = 0;
    const outcome = await run.outcome();
    expect(outcome).toMatchObject({ reason: "timeout", logTail: "hanging\n", tree: sample.tree, results: {} });
    await expect.poll(run.pods, PATIENTLY).toEqual([]);
    expect(await run.outcome()).toEqual(outcome);
  });

  it.concurrent("calls a deleted pod lost", async () => {
    const run = runOf(["sleep 600"]);
    await run.until("running");
    const [pod] = await run.pods();
    await cluster.core.deleteNamespacedPod({ namespace: instance, name: pod.metadata.name });
    expect(await run.outcome()).toMatchObject({ kind: "broken", reason: "lost" });
  });

  it.concurrent("calls an evicted pod lost", async () => {
    const run = runOf(["sleep 600"]);
    await run.until("running");
    const address = { namespace: instance, name: (await run.pods())[0].metadata.name };
    await cluster.core.createNamespacedPodEviction({ ...address, body: { metadata: address } });
    expect(await run.outcome()).toMatchObject({ kind: "broken", reason: "lost" });
  });

  it.concurrent("shows a job no token, and hands over its artifacts without following links", async () => {
    const run = runOf([
      "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /proc/mounts .git/config 2>/dev/null || :",
      "find /run /var/run /slipway 2>/dev/null || :",
      'cd "$ARTIFACTS"; mkdir unit; echo passed >unit/junit.xml; ln -s /etc/passwd file; ln -s /slipway/private folder',
    ]);
    expect(await run.outcome()).toMatchObject({ exitCode: 0, changes: { fileCount: 0 } });
    const seen = run.got.log.toString();
    for (const sign of ["ARTIFACTS=/slipway/artifacts", "/slipway/checkout", "[core]"]) expect(seen).toContain(sign);
    expect(seen).not.toMatch(/token|serviceaccount|authorization|extraheader|\[remote|\bgh[sp]_|eyJ|PRIVATE.KEY/i);

    const tar = (...args) => execFileSync("tar", args, { input: run.got.artifacts }).toString();
    expect(tar("-t")).toBe("./\n./unit/\n./unit/junit.xml\n");
    expect(tar("-xO")).toBe("passed\n");
  });

  it.concurrent("gives Secrets to the job alone, and lets none into the outcome", async () => {
    await createSecret("registry", { password: "hunter-two", unused: "not-given" });
    await createSecret("signing", { key: "first-line\nsecond-line\n" });
    const secrets = [
      { name: "registry", env: { PASSWORD: "password" } },
      { name: "signing", mountPath: "/signing" },
    ];
    const run = runOf(['echo "$PASSWORD"; cat /signing/key | tee "leak-$PASSWORD"'], { secrets });
    const outcome = await run.outcome();

    expect(run.got.log.toString()).toBe("hunter-two\nfirst-line\nsecond-line\n");
    expect(run.got.secrets).toEqual(["hunter-two", "first-line\nsecond-line\n"]);
    expect(run.got.patch).toBeUndefined();
    expect(outcome).toMatchObject({ exitCode: 0, changes: { fileCount: 1, diff: expect.stringContaining("leak-") } });
    expect(JSON.stringify(outcome)).not.toMatch(/hunter-two|first-line|second-line/);
    const pod = await vi.waitUntil(
      async () => (await run.pods()).find((p) => p.status.phase === "Succeeded"),
      PATIENTLY,
    );
    const logOf = (container) =>
      cluster.core.readNamespacedPodLog({ namespace: instance, name: pod.metadata.name, container });
    expect([await logOf("helper"), await logOf("job")]).toEqual([
      "",
      expect.stringMatching(/^slipway: [^\n]*page[^\n]*\n$/),
    ]);
    expect(JSON.stringify(pod.status)).not.toMatch(/hunter-two|first-line/);
    const [helper] = pod.spec.containers;
    expect(JSON.stringify([helper.env, helper.volumeMounts])).not.toMatch(/secret/);
  });

  it.concurrent("withholds a log that it can no longer mask", async () => {
    await createSecret("rotated", { password: "old-value" });
    const run = runOf(['echo "$PASSWORD"'], { secrets: [{ name: "rotated", env: { PASSWORD: "password" } }] });
    await run.until("running");
    const body = { metadata: { name: "rotated" }, stringData: { password: "new-value" } };
    await cluster.core.replaceNamespacedSecret({ namespace: instance, name: "rotated", body });
    expect(await run.outcome()).toMatchObject({ exitCode: 0, logTail: expect.stringContaining("withheld") });
    expect(run.got.log.toString()).not.toContain("old-value");
  });

  it.concurrent("names a missing Secret, key or claim at once", async () => {
    await createSecret("sparse", { present: "value" });
    const cause = async (spec) => (await runOf(["true"], spec).outcome()).problem.cause;
    expect(await cause({ secrets: [{ name: "absent", mountPath: "/s" }] })).toContain("no Secret `absent`");
    expect(await cause({ secrets: [{ name: "sparse", env: { A: "other" } }] })).toContain("no key `other`");
    expect(await cause({ caches: [{ path: "/cache", claim: "absent" }] })).toContain("PersistentVolumeClaim `absent`");
  });

  it.concurrent("keeps a cache on its claim from one run to the next", async ({ onTestFinished }) => {
    const metadata = { name: instance };
    const storage = { storage: "1Mi" };
    const terms = { accessModes: ["ReadWriteOnce"], storageClassName: "" };
    const hostPath = { path: join(folder, "cache"), type: "DirectoryOrCreate" };
    const disk = { ...terms, capacity: storage, hostPath, claimRef: { namespace: instance, name: instance } };
    await cluster.core.createPersistentVolume({ body: { metadata, spec: disk } });
    onTestFinished(() => cluster.core.deletePersistentVolume(metadata));
    const spec = { ...terms, volumeName: instance, resources: { requests: storage } };
    await cluster.core.createNamespacedPersistentVolumeClaim({ namespace: instance, body: { metadata, spec } });
    const caches = [
      { path: "~/.cache", claim: instance, subPath: "one" },
      { path: "/other", claim: instance, subPath: "two" },
      { path: "/throwaway" },
    ];
    const visit = () =>
      runOf(["echo x | tee -a ~/.cache/n >>/throwaway/n; cat ~/.cache/n /throwaway/n; ls /other"], { caches });
    expect(await visit().outcome()).toMatchObject({ exitCode: 0, logTail: "x\nx\n" });
    expect(await visit().outcome()).toMatchObject({ exitCode: 0, logTail: "x\nx\nx\n" });
  });

  it.concurrent("names the label that stands in the way of a granted capability", async () => {
    const outcome = await runOf(["true"], { capabilities: ["SYS_ADMIN"] }).outcome();
    expect(outcome.problem.remedy).toContain("pod-security.kubernetes.io/enforce=privileged");
  });

  it.concurrent("names an image that can't be pulled, without making a checkout", async () => {
    const run = runOf(["true"], { image: `${testCluster.registry}/absent:1` });
    const cause = expect.stringContaining("/absent:1");
    expect(await run.outcome()).toMatchObject({ reason: "image-pull", problem: { cause } });
    expect(run.checkout).not.toHaveBeenCalled();
  });

  it.concurrent("explains a pod that no node takes", async () => {
    const run = runOf(["true"], { where: { patienceSeconds: 0 } });
    await run.createAltered((pod) => Object.assign(pod, { nodeSelector: { absent: "label" } }));
    await vi.waitUntil(async () => (await run.pods())[0]?.status.conditions?.length, PATIENTLY);
    const detail = expect.stringContaining("selector");
    expect(await run.outcome()).toMatchObject({ reason: "unschedulable", problem: { detail } });
  });

  it.concurrent("explains a pod that admission refuses", async () => {
    const namespace = await namespaceWith("strict", { "pod-security.kubernetes.io/enforce": "restricted" });
    const outcome = await runOf(["true"], { where: { namespace }, capabilities: ["SYS_CHROOT"] }).outcome();
    const detail = expect.stringContaining("violates PodSecurity");
    expect(outcome).toMatchObject({ reason: "cannot-start", problem: { detail } });
  });

  it.concurrent("names the permission to exec when that is all it lacks", async () => {
    const namespace = await namespaceWith("rbac");
    const rules = [
      { apiGroups: ["batch"], resources: ["jobs"], verbs: ["create", "get", "patch"] },
      { apiGroups: [""], resources: ["pods", "events"], verbs: ["list"] },
      { apiGroups: ["networking.k8s.io"], resources: ["networkpolicies"], verbs: ["get", "create"] },
    ];
    const limited = await connectWithOnly(cluster, namespace, rules);
    await vi.waitFor(() => limited.core.listNamespacedPod({ namespace }), PATIENTLY);

    const outcome = await runOf(["true"], { where: { namespace }, as: limited }).outcome();
    expect(outcome).toMatchObject({ reason: "cannot-start", problem: { cause: expect.stringContaining("pods/exec") } });
  });

  it.concurrent("waits for room in a quota, but not for ever", async ({ expect }) => {
    const where = { namespace: await namespaceWith("full") };
    const body = { metadata: { name: "none" }, spec: { hard: { pods: "0" } } };
    await cluster.core.createNamespacedResourceQuota({ ...where, body });
    const run = runOf(["true"], { where });
    const aboutQuota = expect.stringContaining("quota");
    await expect.poll(run.step, PATIENTLY).toEqual({ state: "waiting", note: aboutQuota });
    where.patienceSeconds = 0;
    expect(await run.outcome()).toMatchObject({ reason: "cannot-start", problem: { detail: aboutQuota } });
  });

  it.concurrent("removes a pull request's superseded runs, and nobody else's", async ({ expect }) => {
    const old = runOf(["sleep 600"]);
    const { pull } = old.spec;
    const current = runOf(["sleep 600"], { pull });
    const neighbour = { ...cluster, instance: `${instance}-other` };
    await Promise.all([old.until("running"), current.step()]);
    expect(await removeRuns(neighbour, settings, pull, [])).toEqual({ remaining: 0 });
    expect(await removeRuns(cluster, settings, { ...pull, repoId: 8 }, [])).toEqual({ remaining: 0 });
    expect(await old.step()).toEqual({ state: "running" });

    await expect
      .poll(() => removeRuns(cluster, settings, pull, [current.spec.id]), PATIENTLY)
      .toEqual({ remaining: 0 });
    expect(await old.pods()).toEqual([]);
    expect(await current.pods()).toHaveLength(1);
    expect(await pullsWithRuns(cluster, settings)).toContainEqual(pull);
    expect(await pullsWithRuns(neighbour, settings)).toEqual([]);

    await expect.poll(() => removeRuns(cluster, settings, pull, []), PATIENTLY).toEqual({ remaining: 0 });
    expect(await pullsWithRuns(cluster, settings)).not.toContainEqual(pull);
  });
});
