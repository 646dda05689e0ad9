import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { stringify } from "yaml";
import { taps } from "../../playground/github/taps.ts";
import { GRANTS } from "../../playground/grants.ts";
import { describeOnCluster, story, testCluster } from "../support/cluster.ts";
import { useStage } from "../support/stage.ts";
import {
  cluster,
  configMap,
  deployed,
  deployment,
  eventually,
  NEVER_READY,
  namespaceIn,
  plain,
  running,
  SERVING,
  says,
} from "../support/staging.ts";

const image = testCluster?.toolboxImage;
const role = (kind, resources) =>
  stringify({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind,
    metadata: { name: "reader" },
    rules: [{ apiGroups: [""], resources, verbs: ["get"] }],
  });

describeOnCluster("staging", () => {
  const dir = mkdtempSync(join(tmpdir(), "slipway-staging-"));
  const repositories = {
    ...GRANTS.repositories,
    "harbour/capped": { staging: { maxEnvironments: 1, pool: ["annex"] } },
  };
  writeFileSync(
    join(dir, "grants.yml"),
    stringify({ repositories: { ...repositories, "harbour/solo": { staging: { pool: ["annex"] } } } }),
  );
  // The pool's cluster is the same one, by another name.
  const kubeconfig = testCluster && JSON.parse(cluster.config.exportConfig());
  writeFileSync(
    join(dir, "pool"),
    stringify({ ...kubeconfig, contexts: kubeconfig?.contexts.map((each) => ({ ...each, name: "annex" })) }),
  );
  afterAll(() => rmSync(dir, { recursive: true }));

  const env = {
    SLIPWAY_SWEEP_SECONDS: "15",
    SLIPWAY_TEARDOWN_PATIENCE_SECONDS: "12",
    SLIPWAY_GRANTS_FILE: join(dir, "grants.yml"),
    SLIPWAY_STAGING_KUBECONFIG: join(dir, "pool"),
  };
  const stage = useStage({ cluster: testCluster, env });

  const ownedBy = async (pr) => ({
    labelSelector: `slipway.dev/instance=${stage.playground.env.SLIPWAY_INSTANCE},slipway.dev/repository=${(await pr.get()).base.repo.id},slipway.dev/pr=${pr.number}`,
  });
  const namespaces = async (pr) =>
    (await cluster.core.listNamespace(await ownedBy(pr))).items.map(({ metadata }) => metadata.name);
  const configMaps = async (pr) =>
    (await cluster.core.listConfigMapForAllNamespaces(await ownedBy(pr))).items.map(({ metadata }) => metadata.name);
  const pods = async (namespace) => (await cluster.core.listNamespacedPod({ namespace })).items;
  const deploy = (repo, options) => deployed(stage, repo, options);
  const removed = async (pr) => {
    const text = await says(pr, "has been removed");
    expect(await namespaces(pr)).toEqual([]);
    return text;
  };
  const close = async (pr) => {
    await inTurn(() => pr.close("ada"));
    await removed(pr);
  };

  story("an outsider's push leaves the environment stale, and a lost closing is swept up", async () => {
    const files = {
      "config/kustomization.yaml": "resources: [app.yaml]\n",
      "config/app.yaml": deployment({ ...SERVING, image: "app", env: [{ name: "HELPER_IMAGE" }] }),
    };
    const staging = { kustomize: { path: "config" }, images: { app: image, HELPER_IMAGE: image } };
    const repo = await stage.repository({ config: { staging, codegen: { api: { image, run: "true" } } } });
    const { pr, copy, sha } = await deploy(repo, { by: "otto", files });
    const [{ spec }] = await pods(namespaceIn(await running(pr, sha)));
    expect([spec.containers[0].image, spec.containers[0].env[0].value]).toEqual(
      Array(2).fill(expect.stringContaining(`${image}@sha256:`)),
    );
    expect((await pr.check("slipway/codegen/api")).status).toBe("queued");

    await stage.push(pr, copy, { "change.txt": "two\n" });
    expect(await running(pr, sha)).toContain("It is stale");

    await inTurn(async () => {
      await stage.control("POST", "faults", {
        kind: "webhook",
        effect: "drop",
        event: "pull_request.closed",
        times: 1,
      });
      await pr.close("otto");
      await stage.playground.hub.webhooksSettled();
    });
    await removed(pr);
    expect(await repo.deploymentStates()).toEqual([]);
  });

  story("a writer's push redeploys, a failed one says what still serves, and it can be paused", async () => {
    const files = { "deploy/app.yaml": deployment(SERVING), "deploy/dropped.yaml": configMap("dropped") };
    const { pr, copy, sha: first } = await deploy(await stage.repository({ config: plain() }), { files });
    const namespace = namespaceIn(await running(pr, first));
    expect(await configMaps(pr)).toContain("dropped");

    await pr.comment("wes", "/pause-staging");
    await says(pr, "is paused");
    await eventually("its pods are gone", async () => (await pods(namespace)).length === 0);
    const second = await stage.push(pr, copy, { "deploy/dropped.yaml": null });
    await says(pr, "It is stale");
    await pr.comment("wes", "/resume-staging");
    await running(pr, second);
    expect(await configMaps(pr)).not.toContain("dropped");

    const crashing = deployment({ command: ["sh", "-c", "echo no database; exit 7"], ...NEVER_READY });
    await stage.push(pr, copy, { "deploy/app.yaml": crashing });
    const failure = await says(pr, "failed");
    expect(failure).toContain("no database");
    expect(failure).toContain(`\`${second.slice(0, 7)}\` is still serving.`);
    await eventually("GitHub knows", async () => (await pr.repository.deploymentStates()).includes("failure"));

    await pr.comment("wes", "/staging-status");
    const status = await says(pr, "@wes, as of");
    for (const part of [/\| `app-[\w-]+` \| Running \| 1\/1 \| 0 \|/, /BackOff/, /it expires at \d{4}-/])
      expect(status).toMatch(part);
    await pr.comment("wes", "/undeploy-staging");
    await removed(pr);
  });

  story("/hold answers during a deployment, and closing then removes everything", async () => {
    const config = { ...plain(), codegen: { api: { image, run: "sleep 3600" } } };
    const { pr } = await deploy(await stage.repository({ config }), {
      files: { "deploy/app.yaml": deployment(NEVER_READY) },
    });
    const jobs = async () => (await cluster.batch.listJobForAllNamespaces(await ownedBy(pr))).items.length;
    await eventually("both have started", async () => (await namespaces(pr)).length && (await jobs()));
    expect(await stage.say(pr, "wes", "/hold")).toEqual(["+1"]);
    await says(pr, "Deploying");

    await close(pr);
    await eventually("its Job is gone", async () => (await jobs()) === 0);
    expect((await pr.check("slipway/codegen/api")).conclusion).toBe("cancelled");
  });

  story("all that is missing or not allowed is listed at once, and nothing is applied", async () => {
    const config = plain({ requires: { crds: ["volumes.absent.example.org"], apis: ["absent.example.org/v1"] } });
    const priority = {
      apiVersion: "scheduling.k8s.io/v1",
      kind: "PriorityClass",
      metadata: { name: "urgent" },
      value: 1,
    };
    const files = {
      "deploy/a.yaml": stringify(priority),
      "deploy/b.yaml": configMap("Bad_Name"),
      "deploy/c.yaml": configMap("fine"),
    };
    const { pr } = await deploy(await stage.repository({ config }), { files });
    const text = await says(pr, "failed");
    for (const part of ["volumes.absent.example.org", "absent.example.org/v1", "PriorityClass", "Bad_Name"])
      expect(text).toContain(part);
    expect(await configMaps(pr)).toEqual([]);
    await close(pr);
  });

  story(
    "manifests from a job wait for another CI's image and for /ack-review, and expire after a warning",
    async () => {
      const jobs = {
        render: { on: "manual", image, run: ['mkdir "$ARTIFACTS/deploy"', 'cp role.in "$ARTIFACTS/deploy/role.yaml"'] },
      };
      const repo = await stage.repository({
        config: { jobs, ...plain({ artifacts: "render", needs: ["other-ci/image"], ttl: "12s" }) },
        files: { "base/role.yaml": role("ClusterRole", ["nodes"]) },
      });
      const files = { "role.in": role("ClusterRole", ["nodes", "secrets"]), "deploy/app.yaml": configMap("app") };
      const { pr, sha } = await deploy(repo, { files });
      await says(pr, "after `other-ci/image`.");
      await repo.api.repos.createCommitStatus({ ...repo.ref, sha, context: "other-ci/image", state: "success" });

      const waiting = await says(pr, "to be acknowledged");
      expect([waiting.includes("`secrets`"), waiting.includes("`nodes`"), await namespaces(pr)]).toEqual([
        true,
        false,
        [],
      ]);
      await stage.settled(pr);
      await stage.client.nextSecond();
      expect(await stage.say(pr, "wes", "/ack-review")).toEqual(["confused"]);
      // The warning stands for only a few seconds, which polling could miss.
      const posted = [];
      const notePost = (path, body) =>
        path.endsWith(`/${repo.ref.repo}/issues/${pr.number}/comments`) && posted.push(body);
      taps.on("write", notePost);
      await pr.comment("wanda", "/ack-review");
      await says(pr, "It expired without activity");
      taps.off("write", notePost);
      expect(posted.filter((body) => body.includes("@mira, **this environment expires at"))).toHaveLength(1);
      await removed(pr);
      expect(await repo.deploymentStates()).toEqual(["inactive"]);
    },
  );

  story("an image that never comes is named, and a repository has only so many environments", async () => {
    const repo = await stage.repository({ name: "capped", config: plain() });
    const files = { "deploy/app.yaml": configMap("app") };
    const first = await deploy(repo, { files });
    await running(first.pr, first.sha);
    const second = await deploy(repo, { files, branch: "second" });
    expect(await says(second.pr, "failed")).toContain(`\`/undeploy-staging\` on pull request ${first.pr.number}`);

    const absent = `${testCluster.registry}/absent:1`;
    await stage.land(repo, { ".github/slipway.yml": stringify(plain({ images: { app: absent }, timeout: "2s" })) });
    await stage.say(second.pr, "mira", `/deploy-staging ${second.sha}`);
    await says(second.pr, `\`${absent}\` can't be deployed, because its registry doesn't have it`);
    expect(await namespaces(second.pr)).toEqual([]);
    await Promise.all([close(first.pr), close(second.pr)]);
  });

  story(
    "an exclusive operator keeps its names, the next waits in line, and only an admin forces a teardown",
    async () => {
      const repo = await stage.repository({ name: "solo", config: plain({ isolation: "exclusive" }) });
      const namespace = `solo-${stage.playground.env.SLIPWAY_INSTANCE}`;
      const files = (data, metadata) => ({
        "deploy/app.yaml": configMap("app", data, { namespace, ...metadata }),
        "deploy/manager.yaml": deployment(SERVING).replace("metadata:\n", `metadata:\n  namespace: ${namespace}\n`),
      });
      const first = await deploy(repo, { files: files({ from: "first" }, { finalizers: ["example.org/cleanup"] }) });
      expect(await running(first.pr, first.sha)).toContain(
        `in the namespace \`${namespace}\` on the cluster \`annex\``,
      );
      const second = await deploy(repo, { files: files({ from: "second" }), branch: "second" });
      expect(await says(second.pr, "number 1 in line")).toContain(`In use by #${first.pr.number}.`);

      await inTurn(() => first.pr.close("wes"));
      expect(await says(first.pr, "example.org/cleanup")).toMatch(/This is taking long.*ConfigMap.*app/s);
      expect(await stage.say(first.pr, "mira", "/undeploy-staging force")).toEqual(["confused"]);
      await says(second.pr, "in line");
      await first.pr.comment("ada", "/undeploy-staging force");
      await removed(first.pr);

      await running(second.pr, second.sha);
      expect((await cluster.core.readNamespacedConfigMap({ namespace, name: "app" })).data).toEqual({ from: "second" });
      await close(second.pr);
    },
  );

  story("a deployment that hasn't begun ends at an outsider's push, or at a change of base", async () => {
    const repo = await stage.repository({
      config: plain({ images: { app: `${testCluster.registry}/movable:pr-{{pr}}` } }),
    });
    const { pr, copy } = await deploy(repo, { by: "otto", files: { "deploy/app.yaml": deployment() } });
    await says(pr, "Waiting for");
    const sha = await stage.push(pr, copy, { "change.txt": "two\n" });
    await says(pr, "before its deployment began");

    await stage.land(repo, { ".github/slipway.yml": stringify(plain({ needs: "never" })) });
    await stage.say(pr, "mira", `/deploy-staging ${sha}`);
    await says(pr, "after `never`");
    const other = await repo.clone();
    await other.branch("release");
    await other.push();
    await repo.api.pulls.update({ ...pr.ref, base: "release" });
    await says(pr, "The base branch changed");
  });

  // Last and alone, since it takes every record away.
  it("after Redis is lost, an open pull request's environment is adopted and a closed one's removed", async () => {
    const repo = await stage.repository({ config: plain() });
    const files = { "deploy/app.yaml": configMap("app") };
    const [open, closed] = await Promise.all([deploy(repo, { files }), deploy(repo, { files, branch: "second" })]);
    await Promise.all([running(open.pr, open.sha), running(closed.pr, closed.sha)]);
    const waiting = await deploy(await stage.repository({ config: plain({ needs: "never" }) }), { files });
    await says(waiting.pr, "after `never`");
    const uid = async () => (await cluster.core.listNamespace(await ownedBy(open.pr))).items[0].metadata.uid;
    const before = await uid();

    await stage.playground.bot.stop();
    rmSync(join(stage.playground.env.SLIPWAY_DATA_DIR, "redis"), { recursive: true });
    await closed.pr.close("wes");
    await stage.playground.hub.webhooksSettled();
    await stage.playground.bot.start();
    await waiting.pr.comment("wes", "Any news?");

    await removed(closed.pr);
    await eventually("its Deployment is inactive", async () => (await repo.deploymentStates()).includes("inactive"));
    await says(waiting.pr, "has lost its record");
    await running(open.pr, await stage.push(open.pr, open.copy, { "deploy/more.yaml": configMap("more") }));
    expect(await uid()).toBe(before);
    await close(open.pr);
  });
});

/** Closes take turns, so that a webhook which one story drops is that story's own. */
let lastClosing = Promise.resolve();
function inTurn(close) {
  lastClosing = lastClosing.then(close, close);
  return lastClosing;
}
