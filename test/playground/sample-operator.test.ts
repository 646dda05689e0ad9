import { randomBytes } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { parse } from "yaml";
import { WorkingCopy } from "../../playground/client/index.ts";
import { JOBS_NAMESPACE } from "../../playground/cluster/plan.ts";
import { addNauticalGreeting } from "../../playground/demo/greeter.ts";
import { greetingWith, sampleOperator } from "../../playground/demo/sample-operator.ts";
import { writeGrants } from "../../playground/grants.ts";
import { run } from "../../playground/run.ts";
import { until } from "../../playground/until.ts";
import { readGrants } from "../../src/config/grants.ts";
import { jobsSchema } from "../../src/config/jobs.ts";
import { connectCluster } from "../../src/k8s/cluster.ts";
import { advanceRun, removeRuns } from "../../src/k8s/runs/index.ts";
import { grantFor } from "../../src/policy/runs/grants.ts";
import { describeOnCluster, testCluster } from "../support/cluster.ts";

async function checkoutOf(files) {
  const copy = new WorkingCopy(await mkdtemp(`${tmpdir()}/slipway-sample-`), "bram");
  onTestFinished(() => rm(copy.dir, { recursive: true }));
  await copy.git("init");
  await copy.commit("Start", files);
  return copy;
}

const imageJob = (files) => jobsSchema.parse(parse(files[".github/slipway.yml"]).jobs).image;

it("the sample operator's generated file is current, and drifts when its API changes", async () => {
  const copy = await checkoutOf(sampleOperator({}));
  await copy.run("make", "generate");
  expect(await copy.git("status", "--short")).toBe("");

  await addNauticalGreeting(copy);
  await copy.run("make", "generate");
  expect(await copy.git("status", "--short")).toBe(" M deploy/chart/crds/greetings.yaml");
});

it("the playground grants the sample operator what its build needs, and other repositories no capability", async () => {
  const { grants, problems } = readGrants(await writeGrants((await checkoutOf({})).dir));
  expect(problems).toEqual([]);
  const capabilitiesOf = (repo) => grantFor({ grants: grants.repositories }, { owner: "harbour", repo }).capabilities;
  expect(capabilitiesOf("greeter-2")).toEqual(imageJob(sampleOperator({})).capabilities);
  expect(capabilitiesOf("project")).toEqual([]);
});

/** Runs the operator's `image` job in a pod, as Slipway does. */
async function build(instance, copy, { image, dir, run: commands, env, capabilities }, IMG) {
  const cluster = connectCluster(instance, testCluster.kubeconfig);
  const settings = { namespace: JOBS_NAMESPACE, helperImage: testCluster.toolboxImage };
  const pull = { installationId: 1, repoId: 1, owner: "harbour", repo: "greeter", number: 1 };
  onTestFinished(() => removeRuns(cluster, settings, pull, []));

  const [commit, tree] = (await copy.git("rev-parse", "HEAD", "HEAD^{tree}")).split("\n");
  const packFile = join(copy.dir, ".git/checkout.pack");
  await copy.run("sh", "-c", 'echo HEAD | git pack-objects --revs --stdout >"$0"', packFile);
  const job = { image, dir, commands, capabilities, env: { ...env, IMG } };
  const spec = { ...job, id: "1", pull, name: "image", sha: commit, timeoutSeconds: 200, collectChanges: false };
  const io = {
    checkout: async () => ({ packFile, commit, tree, shallow: [], refs: {}, async dispose() {} }),
    collect: async () => ({}),
  };
  return until("it is built", async () => (await advanceRun(cluster, settings, spec, io)).outcome);
}

describeOnCluster("the sample operator", () => {
  it("is built in a pod, installs with Helm, and reconciles, refuses, pauses and cleans up", async () => {
    const name = `greeter-${randomBytes(4).toString("hex")}`;
    const group = `${name}.example.org`;
    const files = { ...sampleOperator(testCluster, group), ...greetingWith("Ahoy") };
    const copy = await checkoutOf(files);
    const outcome = await build(name, copy, imageJob(files), `${testCluster.registry}/${name}:1`);
    expect(outcome, outcome.logTail).toMatchObject({ exitCode: 0 });

    const accept = "application/vnd.oci.image.manifest.v1+json";
    const { headers } = await fetch(`http://${testCluster.registry}/v2/${name}/manifests/1`, { headers: { accept } });
    const image = `${testCluster.registry}/${name}:1@${headers.get("docker-content-digest")}`;

    const where = [`--kubeconfig=${testCluster.kubeconfig}`, `--namespace=${name}`];
    const kubectl = (...args) => run("kubectl", [...where, ...args], { cwd: copy.dir });
    const everywhere = ["validatingwebhookconfiguration", "clusterrole", "clusterrolebinding", "namespace"];
    const made = [...everywhere.map((kind) => `${kind}/${name}`), `crd/greetings.${group}`];
    onTestFinished(() => kubectl("delete", "--wait=false", "--ignore-not-found", ...made));
    await kubectl("create", "namespace", name);
    await kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=baseline");
    const values = [`--set=image=${image}`, `--set=clusterName=${name}`];
    await run("helm", [
      "upgrade",
      "--install",
      "--wait",
      "--timeout=120s",
      ...where,
      ...values,
      name,
      join(copy.dir, "deploy/chart"),
    ]);

    const sample = `greetings.${group}/sample`;
    const change = (patch) => kubectl("patch", sample, "--type=merge", `--patch=${JSON.stringify(patch)}`);
    const pause = (value) => ({ annotations: { [`${group}/paused`]: value } });
    const statusIs = (field, value) =>
      kubectl("wait", sample, `--for=jsonpath={.status.${field}}=${value}`, "--timeout=120s");
    const message = () => kubectl("get", "configmap/greeting-sample", "--output=jsonpath={.data.message}");

    await until("the webhook is reached", () => kubectl("create", "--filename=config/samples/greeting.yaml"));
    await kubectl("wait", sample, "--for=condition=Ready", "--timeout=120s");
    expect(await message()).toBe("Ahoy, world.");
    await expect(change({ spec: { audience: "nobody" } })).rejects.toThrow("denied the request: nobody can't be");

    await change({ metadata: pause("true"), spec: { audience: "crew" } });
    await statusIs("paused", true);
    expect(await message()).toBe("Ahoy, world.");
    await change({ metadata: pause(null) });
    await statusIs("conditions[0].observedGeneration", 2);
    expect(await message()).toBe("Ahoy, crew.");

    // A new pod has to find the Greeting that is already there.
    await kubectl("delete", "pod", "--selector=app=greeter");
    await kubectl("delete", sample, "--timeout=120s");
    await expect(message()).rejects.toThrow("not found");
  });
});
