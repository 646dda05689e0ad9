import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect } from "vitest";
import { parse, stringify } from "yaml";
import { connectCluster } from "../../src/k8s/cluster.ts";
import { describeOnCluster, story, testCluster } from "../support/cluster.ts";
import { until, useStage } from "../support/stage.ts";

const image = testCluster?.toolboxImage;
const namespace = "profile-stories";

describeOnCluster("pod profiles and further checkouts", () => {
  const folder = mkdtempSync(join(tmpdir(), "slipway-profiles-"));
  afterAll(() => rmSync(folder, { recursive: true }));
  const written = (name, value) => {
    writeFileSync(join(folder, name), stringify(value));
    return join(folder, name);
  };
  const pods = {
    lab: {
      ...{ cluster: "annex", user: 1000, hostAliases: [{ ip: "192.0.2.7", hostnames: ["lab.example"] }] },
      volumes: [{ mountPath: "/scratch", emptyDir: {} }],
    },
    signer: { serviceAccountName: "signer" },
  };
  const repositories = { "harbour/*": { pods: ["lab", "signer"] }, "harbour/insider": { repos: "harbour/keys" } };
  // The one cluster, under a second name.
  const login = parse(testCluster ? readFileSync(testCluster.kubeconfig, "utf8") : "contexts: [{}]");
  const env = {
    SLIPWAY_GRANTS_FILE: written("grants.yml", { repositories, pods }),
    SLIPWAY_STAGING_KUBECONFIG: written("annex", {
      ...login,
      contexts: [{ ...login.contexts[0], name: "annex" }],
      "current-context": "annex",
    }),
    SLIPWAY_JOBS_NAMESPACE: namespace,
  };
  const stage = useStage({ cluster: testCluster, env });
  const cluster = testCluster && connectCluster("bystander", testCluster.kubeconfig);
  beforeAll(async () => {
    await cluster.core.createNamespace({ body: { metadata: { name: namespace } } });
    await cluster.core.createNamespacedServiceAccount({ namespace, body: { metadata: { name: "signer" } } });
  });
  const outcome = async (pr, name) => {
    const { conclusion, output } = await stage.finished(pr, name);
    return `${conclusion}: ${output.summary}`;
  };

  story("a job that isn't root works in Prow's layout, beside another owner's repository at a tag", async () => {
    const tools = await stage.repository({ org: "elsewhere", name: "tools", files: { "tool.txt": "first\n" } });
    const { data: main } = await tools.api.git.getRef({ ...tools.ref, ref: "heads/main" });
    await tools.api.git.createRef({ ...tools.ref, ref: "refs/tags/v1", sha: main.object.sha });
    await stage.land(tools, { "tool.txt": "second\n" });
    const script = [
      "set -e; mkdir $GOPATH/pkg ../beside; touch /scratch/a ../tools/a $ARTIFACTS/a.txt; grep -q lab.example /etc/hosts",
      'echo "$(id -u) $(pwd -P) $(cat change.txt) $(git -C ../tools describe --tags) $(cat ../tools/tool.txt) $1"',
    ].join("\n");
    const repos = [{ repo: "elsewhere/tools", ref: "v1", path: "example.org/tools" }];
    const unit = {
      image,
      pod: "lab",
      gopath: "example.org/crane",
      repos,
      check: "ci/unit",
      command: ["sh", "-c", script, "sh", "it's $HOME"],
    };
    const { pr } = await stage.open(
      await stage.repository({ config: { jobs: { unit }, merge: { requiredChecks: "ci/unit" } } }),
    );
    expect(await outcome(pr, "ci/unit")).toMatch(
      /^success.*1000 \/home\/prow\/go\/src\/example.org\/crane one v1 first it's \$HOME/s,
    );
    await stage.say(pr, "wanda", "/lgtm\n/merge");
    await stage.merged(pr);
  });

  story("a private repository goes only to a repository that is granted it", async () => {
    const keys = await stage.repository({ name: "keys", files: { "key.txt": "hidden\n" } });
    await keys.api.repos.update({ ...keys.ref, private: true });
    const config = { jobs: { unit: { image, repos: "harbour/keys", workdir: "harbour/keys", run: "cat key.txt" } } };
    const [insider, stranger] = await Promise.all(
      ["insider", "stranger"].map(async (name) =>
        outcome((await stage.open(await stage.repository({ name, config }))).pr, "slipway/job/unit"),
      ),
    );
    expect(insider).toMatch(/^success.*hidden/s);
    expect(stranger).toMatch(/^failure.*doesn't exist, or is private and not granted/s);
  });

  story("an outsider's head gets a service account only by consent, and one run at a time", async () => {
    const run = "test -s /var/run/secrets/kubernetes.io/serviceaccount/token";
    const sign = { image, pod: "signer", run, concurrency: 1, matrix: { part: ["a", "b"] } };
    const repo = await stage.repository({ config: { jobs: { sign }, commands: { "ok-to-test": "triage" } } });
    const { pr } = await stage.open(repo, { by: "otto" });
    await stage.say(pr, "tris", "/ok-to-test");
    expect(await stage.gate(pr)).toContain("It takes Secrets or privileges");

    await pr.comment("wanda", "/ok-to-test");
    const { id } = (await pr.get()).base.repo;
    const claim = await until(
      "one run has a slot",
      async () =>
        JSON.parse((await stage.redis.get("slipway:slots")) ?? "{}").shares?.find(({ repoId }) => repoId === id)
          ?.claims[0],
    );
    expect([claim.held.length, claim.waiting.length]).toEqual([1, 1]);
    for (const part of ["a", "b"]) expect(await outcome(pr, `slipway/job/sign-${part}`)).toMatch(/^success/);
  });
});
