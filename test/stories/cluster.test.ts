import { expect, it } from "vitest";
import { playStory } from "../../playground/demo/story.ts";
import { connectCluster } from "../../src/k8s/cluster.ts";
import { describeOnCluster, story, testCluster } from "../support/cluster.ts";
import { until, useStage } from "../support/stage.ts";

const image = testCluster?.toolboxImage;
const CHECK = "slipway/codegen/api";
const PATIENCE = { timeoutMs: 400_000 };

const generator = (run, more) => ({ codegen: { api: { image, run, ...more } } });

describeOnCluster("on a cluster", () => {
  const stage = useStage({ cluster: testCluster });
  const cluster = testCluster && connectCluster("bystander", testCluster.kubeconfig);

  const ownedBy = async (pr) => ({
    labelSelector: `slipway.dev/instance=${stage.playground.env.SLIPWAY_INSTANCE},slipway.dev/repository=${(await pr.get()).base.repo.id}`,
  });
  const jobs = async (pr) => (await cluster.batch.listJobForAllNamespaces(await ownedBy(pr))).items;
  const eventually = (description, condition) => until(description, condition, PATIENCE);
  const finished = (pr, after) =>
    eventually("the generator has finished", async () => {
      const check = await pr.check(CHECK);
      return check?.status === "completed" && check.id !== after?.id && check;
    });
  const says = (pr, topic, words) =>
    eventually(`the ${topic} comment says "${words}"`, async () => {
      const text = await stage.text(pr, topic);
      if (!text.includes(words)) throw new Error(text);
      return text;
    });

  story("an outsider's code runs only on the head that a maintainer allowed", async () => {
    const { pr, copy } = await stage.open(await stage.repository({ config: generator("true") }), { by: "otto" });
    expect(await stage.say(pr, "otto", "/ok-to-test\n/retest")).toEqual(["confused"]);
    expect([(await pr.check(CHECK)).status, await jobs(pr)]).toEqual(["queued", []]);

    await stage.client.nextSecond();
    await pr.comment("wes", "/ok-to-test");
    expect((await finished(pr)).conclusion).toBe("success");
    await eventually("its Job is gone", async () => (await jobs(pr)).length === 0);

    await stage.push(pr, copy, { "change.txt": "two\n" });
    expect([(await pr.check(CHECK)).status, await jobs(pr)]).toEqual(["queued", []]);
  });

  story("a trusted bot needs nobody's leave, and drift of any kind and size is shown", async () => {
    const run = ["rm old.txt", "printf '\\0\\1' > logo.bin", 'seq "$LINES" > zz-huge.txt'];
    const config = { ...generator(run, { env: { LINES: "300000" } }), trust: { bots: ["bumper"] } };
    const repo = await stage.repository({ config, files: { "old.txt": "old\n", "logo.bin": Buffer.from([0, 2]) } });
    await repo.addCollaborator("bumper[bot]");
    const copy = await repo.clone();
    await copy.branch("bump");
    await copy.commit("Bump", { "change.txt": "one\n" });
    await copy.push();
    await repo.addCollaborator("bumper[bot]", "pull");
    const pr = await repo.openPull("bumper[bot]", { head: "bump" });

    expect((await finished(pr)).output.title).toBe("3 generated files out of date");
    const text = await says(pr, "drift", "out of date");
    for (const part of ["`old.txt` (deleted)", "`logo.bin` (changed, binary)", "`zz-huge.txt` (new)"]) {
      expect(text).toContain(part);
    }
    expect(text).toContain(["export LINES=300000", ...run].join("\n"));
    expect(Buffer.byteLength(text)).toBeLessThan(65_536);
  });

  story("a generator that crashes is no drift, and /retest and the Re-run button run it again", async () => {
    const repo = await stage.repository({ config: generator(["touch half-done", "echo no such tool", "exit 3"]) });
    const { pr } = await stage.open(repo);
    const first = await finished(pr);
    expect(first.output.title).toBe("The generator crashed with exit code 3");
    expect(first.output.summary).toContain("no such tool");
    expect(await stage.text(pr, "drift")).toBe("");

    await pr.comment("otto", "/retest");
    const second = await finished(pr, first);
    await repo.api.checks.rerequestRun({ ...repo.ref, check_run_id: second.id });
    expect((await finished(pr, second)).output.title).toBe(first.output.title);
  });

  // Last and alone, since it ends by finding the cluster empty.
  it("the demo plays from opened to torn down", { timeout: 600_000 }, async () => {
    const pr = await playStory(stage.playground, { chapter() {}, say() {}, quote() {} });
    expect((await pr.get()).merged).toBe(true);
  });
});
