// `isolation: cluster` and `on: staged`, on real second clusters.
import { execFile, spawn } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, it, onTestFinished } from "vitest";
import { freePort } from "../../playground/listen.ts";
import { gatherEvidence } from "../../src/features/staging/e2e/evidence.ts";
import { describeOnCluster, testCluster } from "../support/cluster.ts";
import { useStage } from "../support/stage.ts";
import { cluster, eventually, namespaceIn, running, says } from "../support/staging.ts";
import {
  converting,
  ended,
  hostNamespaces,
  kubectlJob,
  leavesNothing,
  STAGED,
  workload,
  yaml,
} from "../support/throwaway.ts";

describeOnCluster("throwaway clusters for staging", () => {
  const stage = useStage({ cluster: testCluster, env: { SLIPWAY_LEASE_SECONDS: "4", SLIPWAY_SWEEP_SECONDS: "5" } });
  const deploy = async (pr) => pr.comment("mira", `/deploy-staging ${await pr.head()}`);
  const up = async (pr) => running(pr, await pr.head());

  async function download(pr, login) {
    const { owner, repo } = pr.repository.ref;
    const visit = (url, init) => fetch(new URL(url, stage.playground.slipway), { redirect: "manual", ...init });
    const cookieOf = ({ headers }) =>
      headers
        .getSetCookie()
        .map((each) => each.split(";")[0])
        .join("; ");
    const out = await visit("/sign-in");
    const back = await visit(out.headers.get("location"), { method: "POST", body: new URLSearchParams({ login }) });
    const cookie = cookieOf(await visit(back.headers.get("location"), { headers: { cookie: cookieOf(out) } }));
    const headers = { cookie, "sec-fetch-site": "same-origin" };
    return visit(`/repos/${owner}/${repo}/pulls/${pr.number}/kubeconfig`, { method: "POST", headers });
  }

  /** Follows the first lines of a downloaded kubeconfig, on a free port. */
  async function kubectlWith(text) {
    const [port, file] = [await freePort(), join(stage.playground.dir, "downloaded")];
    await writeFile(file, text.replaceAll("8443", port));
    const env = { PATH: stage.playground.env.PATH, HOME: stage.playground.dir, KUBECONFIG: file };
    const run = async (line) => (await promisify(execFile)("kubectl", line.split(" "), { env })).stdout;
    const command = /kubectl (.*)/.exec(text)[1].replace("8443", port).split(" ");
    let forward;
    onTestFinished(() => forward?.kill());
    const isForwarded = () => {
      if (forward?.exitCode !== null) forward = spawn("kubectl", command, { env, stdio: "ignore" });
      return run("get --raw /readyz").catch(() => false);
    };
    // `kubectl port-forward` can exit when one of its connections is reset, and a person would start it again.
    async function kubectl(line) {
      await eventually("the port is forwarded", isForwarded);
      return run(line).catch((error) =>
        /connection to the server \S+ was refused/.test(error.message) ? kubectl(line) : Promise.reject(error),
      );
    }
    return kubectl;
  }

  it("stage two incompatible APIs with their conversion webhooks at once, and leave nothing", {
    timeout: 600_000,
  }, async () => {
    const smoke = kubectlJob("kubectl get tides.v2.harbour.example.org spring -o jsonpath={.spec}", { on: "staged" });
    const repo = await stage.repository({ config: { staging: { ...STAGED, isolation: "cluster" }, jobs: { smoke } } });
    const [{ pr: metres }, { pr: words }] = await Promise.all([
      stage.open(repo, { branch: "metres", files: converting("metres", "integer", 7) }),
      stage.open(repo, { branch: "words", files: converting("words", "string", "high") }),
    ]);
    await Promise.all([deploy(metres), deploy(words)]);
    const [comment] = await Promise.all([up(metres), up(words)]);
    expect(comment).toMatch(/in the namespace `tides-system` on a throwaway cluster\..*download a kubeconfig/s);
    expect((await ended(metres, "smoke")).text).toContain('{"metres":7}');
    expect((await ended(words, "smoke")).text).toContain('{"words":"high"}');

    expect((await download(metres, "tris")).status).toBe(403);
    const kubeconfig = await (await download(metres, "wanda")).text();
    const kubectl = await kubectlWith(kubeconfig);
    expect(await kubectl("get namespace -l tier=tides -o name")).toBe("namespace/tides-system\n");
    expect(await kubectl("get clusterrolebinding converter -o jsonpath={.subjects[1].name}")).toBe("harbour-masters");
    expect(await kubectl("exec deploy/converter -- node -p process.env.FIELD")).toBe("metres\n");
    await expect(kubectl("--context host get secrets")).rejects.toThrow("forbidden");
    await expect(
      kubectl("-n tides-system expose deploy/converter --name=thief --port=80 --external-ip=192.0.2.1"),
    ).rejects.toThrow("externalIPs");
    const stored = await Promise.all(
      (await stage.redis.keys("slipway:kubeconfig:*")).map((key) => stage.redis.get(key)),
    );
    const shown = [
      stage.playground.bot.logs(),
      ...stored,
      ...(await metres.botComments()).map(({ body }) => body),
    ].join();
    for (const [, token] of kubeconfig.matchAll(/token: (.*)/g)) expect(shown).not.toContain(token);

    await metres.close("wes");
    await says(metres, "has been removed");
    expect(await hostNamespaces(stage)).toHaveLength(1);

    // The other is found again by a Slipway that has lost Redis, and removed although it closed unheard.
    await stage.redis.flushall();
    await eventually("it is adopted", async () => (await stage.redis.hlen("slipway:environments")) === 1);
    await stage.playground.bot.stop("SIGKILL");
    await words.close("wes");
    await stage.playground.bot.start();
    await leavesNothing(stage);
  });

  it("say that the host refuses a pod", { timeout: 600_000 }, async () => {
    const repo = await stage.repository({ config: { staging: { manifests: STAGED.manifests, isolation: "cluster" } } });
    const files = { "deploy/all.yaml": yaml(workload("agent", { securityContext: { privileged: true } })) };
    const { pr } = await stage.open(repo, { files });
    await deploy(pr);
    expect(await says(pr, "failed")).toMatch(
      /The host cluster refuses a pod of Deployment `agent`.*violates PodSecurity/s,
    );
    await pr.close("wes");
    await leavesNothing(stage);
  });

  it("test an environment in a namespace with a login to that alone, after each deployment", {
    timeout: 600_000,
  }, async () => {
    const smoke = kubectlJob(
      [
        "grep token: $KUBECONFIG",
        "kubectl create configmap probe --dry-run=server",
        "for right in 'list pods -A' 'list secrets -n slipway-jobs' 'delete networkpolicies' 'create services' 'create rolebindings'; do if kubectl auth can-i $right; then exit 9; fi; done",
        "kubectl get configmap verdict -o jsonpath={.data.is} | grep good",
      ],
      { on: "staged" },
    );
    const verdict = (is) => ({
      "deploy/verdict.yaml": yaml({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "verdict" }, data: { is } }),
    });
    const secret = "s3cret".repeat(50);
    const noisy = workload("app", { command: ["sh", "-c", `echo ERROR bad ${secret}; exec httpd -f -p 8080`] });
    const ownKeys = { manifests: { paths: ["deploy/app.yaml", "rosy/verdict.yaml"] } };
    const config = { staging: { manifests: STAGED.manifests }, jobs: { smoke } };
    const { pr, copy } = await stage.open(await stage.repository({ config }), {
      files: {
        ...verdict("bad"),
        "deploy/app.yaml": yaml(noisy),
        "rosy/verdict.yaml": verdict("good")["deploy/verdict.yaml"],
        ".github/slipway.yml": yaml({ ...config, staging: ownKeys }),
      },
    });
    expect(await pr.check("slipway/job/smoke")).toBeUndefined();
    await deploy(pr);
    const failure = await ended(pr, "smoke");
    expect(failure.text).toMatch(/exit code 1.*Likely cause: Pod .* has logged an error\. `ERROR bad/s);
    expect(failure.text).toContain("token: ***");
    const { notes } = await gatherEvidence(cluster, [secret], { namespaces: [namespaceIn(await up(pr))], crds: [] });
    expect(notes[0]).toContain("`ERROR bad ***`");

    await pr.comment("mira", `/rehearse ${await pr.head()}`);
    await says(pr, "It is a rehearsal");
    expect(await stage.gate(pr)).toContain("`slipway/job/smoke` failed");

    await pr.comment("mira", "/undeploy-staging");
    await says(pr, "has been removed");
    await stage.say(pr, "wanda", "/lgtm\n/merge");
    expect(await stage.gate(pr)).toContain("`slipway/job/smoke` failed");

    await stage.push(pr, copy, verdict("good"));
    await deploy(pr);
    expect((await ended(pr, "smoke")).conclusion).toBe("success");
    await pr.close("wes");
    await leavesNothing(stage);
  });
});
