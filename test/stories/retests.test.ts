import { expect, it } from "vitest";
import { stringify } from "yaml";
import { describeOnCluster, story, testCluster } from "../support/cluster.ts";
import { until, useStage } from "../support/stage.ts";

const image = testCluster?.toolboxImage;
const job = (run, more) => ({ image, run, ...more });
const eventually = (description, condition) => until(description, condition, { timeoutMs: 400_000 });
const ACCEPTED = ["+1"];

// The same tree fails or passes by the pull request's title, which is as flaky as a test can be made on purpose.
const JUNIT = '<testsuite><testcase name="TestUpgrade" file="README.md" line="1">%s</testcase></testsuite>';
const FLAKY = `[ "$PULL_TITLE" = calm ] || failure='<failure message="timed out"/>'
printf '${JUNIT}' "$failure" > "$ARTIFACTS/junit.xml"; echo "weather: $PULL_TITLE"; [ -z "$failure" ]`;

describeOnCluster("jobs and retests", () => {
  const stage = useStage({ cluster: testCluster });
  const ends = (pr, name, conclusion, after) =>
    eventually(`${name} ends in ${conclusion}`, async () => {
      const check = await pr.check(name);
      return check?.conclusion === conclusion && check.id !== after?.id && check;
    });
  const says = (pr, topic, words) =>
    eventually(`the ${topic} comment says "${words}"`, async () => {
      const text = await stage.text(pr, topic);
      if (!text.includes(words)) throw new Error(text);
      return text;
    });
  const attempts = async (pr, check_name) =>
    (
      await pr.repository.api.checks.listForRef({
        ...pr.repository.ref,
        ref: await pr.head(),
        check_name,
        filter: "all",
      })
    ).data.check_runs;

  story("an approved pull request is retested until its budget is spent, and a flake is remembered", async () => {
    const jobs = { e2e: job(FLAKY), "e2e-arm": job("exit 3", { optional: true }) };
    const repo = await stage.repository({ config: { jobs, retest: { auto: 1 } } });
    const { pr } = await stage.open(repo, { title: "stormy" });
    const failed = await ends(pr, "slipway/job/e2e", "failure");
    expect(failed.output).toMatchObject({
      title: expect.stringMatching(/^1 test failed in \d+s$/),
      annotations_count: 1,
    });
    expect(failed.output.summary).toMatch(/TestUpgrade.*timed out.*weather: stormy/s);
    const table = await says(pr, "failures", "2 checks failed");
    expect(table).toMatch(
      /\| `slipway\/job\/e2e` \| `\w{7}` \| \[details\]\(http.*`TestUpgrade` \| yes \| `\/test e2e` \|/,
    );
    expect(table).toMatch(/e2e-arm.*\| no \| `\/test e2e-arm` \|/);
    expect(await attempts(pr, "slipway/job/e2e")).toHaveLength(1);

    await pr.comment("wanda", "/lgtm\n/merge");
    await says(pr, "status", "1 time, and has 0 automatic retests left");
    await says(pr, "replies", "still failing after 1 automatic retest");
    await stage.settled(pr);
    expect(await pr.labels()).toContain("do-not-merge/hold");
    expect(await attempts(pr, "slipway/job/e2e")).toHaveLength(2);
    expect(await attempts(pr, "slipway/job/e2e-arm")).toHaveLength(1);

    await pr.comment("wanda", "/retitle calm\n/unhold");
    await eventually("it is merged", async () => (await pr.get()).merged);

    const next = await stage.open(repo, { title: "stormy", branch: "next", files: { "next.txt": "" } });
    await says(next.pr, "failures", "`TestUpgrade` (flaked 1 time in 14 days), flaked 1 time in 14 days");
  });

  story("jobs start by their filters, their needs and /test, and /skip and /override dismiss them", async () => {
    const jobs = {
      build: job("echo built for $MATRIX_ARCH {{matrix.arch}}", { matrix: { arch: ["arm"] } }),
      unit: job("exit 1", { needs: "build" }),
      docs: job("true", { paths: "docs/**" }),
      soak: job("exit 1", { on: "manual", optional: true }),
    };
    const repo = await stage.repository({ config: { jobs, merge: { requiredChecks: ["slipway/job/docs"] } } });
    const { pr, copy } = await stage.open(repo);
    expect(await pr.check("slipway/job/docs")).toMatchObject({ conclusion: "skipped" });
    await stage.say(pr, "otto", "/test ?");
    expect(await stage.text(pr, "replies")).toMatch(
      /`soak` \(optional\)\. `\/test all` starts `build-arm` and `unit`\./,
    );
    expect(await stage.say(pr, "otto", "/test soak, nonsense")).toEqual(["+1", "confused"]);

    await ends(pr, "slipway/job/unit", "failure");
    expect((await pr.check("slipway/job/build-arm")).output.summary).toContain("built for arm arm");
    await ends(pr, "slipway/job/soak", "failure");
    expect(await stage.say(pr, "otto", "/skip")).toEqual(ACCEPTED);
    expect(await stage.text(pr, "failures")).not.toContain("soak");

    expect(await stage.say(pr, "mira", "/override unit")).toEqual(["confused"]);
    expect(await stage.say(pr, "ada", "/override unit slipway/gate")).toContain("confused");
    expect(await stage.say(pr, "ada", "/override unit\n/lgtm")).toEqual(ACCEPTED);
    expect(await pr.check("slipway/job/unit")).toMatchObject({
      conclusion: "success",
      output: { title: "Overridden by ada" },
    });
    expect(await pr.check("slipway/gate")).toMatchObject({ conclusion: "success" });
    expect(await pr.botComment("failures")).toBeUndefined();

    await stage.push(pr, copy, {});
    expect((await pr.check("slipway/job/unit"))?.conclusion).not.toBe("success");
    await pr.close("wes");
  });

  story("a pull request that changes a job together with the code is rehearsed, and an admin accepts it", async () => {
    const config = (version) => ({ jobs: { unit: job(`grep -x ${version} VERSION`) } });
    const repo = await stage.repository({ config: config("old"), files: { VERSION: "old\n" } });
    const { pr } = await stage.open(repo, {
      files: { VERSION: "new\n", ".github/slipway.yml": stringify(config("new")) },
    });
    expect(await stage.say(pr, "ada", "/rehearse accept")).toContain("confused");
    expect(await stage.say(pr, "wanda", "/rehearse\n/lgtm\n/merge")).toEqual(ACCEPTED);
    await ends(pr, "slipway/job/unit", "failure");
    await ends(pr, "slipway/rehearsal/job/unit", "success");
    expect(await stage.say(pr, "mira", "/rehearse accept")).toEqual(["confused"]);
    expect((await pr.get()).merged).toBe(false);

    await pr.comment("ada", "/rehearse accept");
    await stage.merged(pr);
  });

  story("a deployment waits for its builds, Slipway's and another CI's", async () => {
    const staging = { manifests: { paths: "map.yaml" }, needs: "scan" };
    const repo = await stage.repository({ config: { staging, jobs: { image: job("true", { on: "staging" }) } } });
    const map = stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "settings" } });
    const { pr } = await stage.open(repo, { files: { "map.yaml": map } });
    const scan = async (state) =>
      repo.api.repos.createCommitStatus({ ...repo.ref, sha: await pr.head(), context: "scan", state });
    expect(await pr.check("slipway/job/image")).toBeUndefined();

    await pr.comment("wanda", "/deploy-staging");
    await says(pr, "staging", "after `scan`.");
    expect(await pr.check("slipway/job/image")).toMatchObject({ conclusion: "success" });
    await scan("failure");
    await says(pr, "staging", "It needs `scan`, which failed");
    await scan("success");
    await pr.comment("wanda", "/deploy-staging");
    await says(pr, "staging", "is running in staging");
    expect(await attempts(pr, "slipway/job/image")).toHaveLength(1);
    await pr.close("wes");
    await says(pr, "staging", "has been removed");
  });

  it.concurrent("other CI's checks are in the table, and /ok-to-test releases held workflows", async () => {
    const repo = await stage.repository({ config: { merge: { ignoreChecks: "lint" } } });
    const { pr } = await stage.open(repo, { by: "otto" });
    const head_sha = await pr.head();
    const start = (run) =>
      stage.control("POST", `repos/${repo.ref.owner}/${repo.ref.repo}/workflow-runs`, { head_sha, ...run });
    await start({ name: "Build", held: true, jobs: [{ name: "compile" }] });
    await start({ name: "Lint", jobs: [{ name: "lint", conclusion: "failure" }] });
    await start({ name: "Unit", jobs: [{ name: "unit", conclusion: "failure" }] });
    await repo.api.repos.createCommitStatus({ ...repo.ref, sha: head_sha, context: "scan", state: "failure" });
    await stage.settled(pr);
    expect(await stage.text(pr, "failures")).toMatch(
      /`scan`.*yes \| from its own CI.*`unit`.*yes \| `\/retest`.*`lint`.*no \|/s,
    );
    expect(await pr.check("compile")).toBeUndefined();

    await stage.say(pr, "ada", "/ok-to-test\n/override scan\n/retest-required");
    const states = Object.fromEntries((await pr.checks()).map(({ name, status }) => [name, status]));
    expect(states).toMatchObject({ compile: "queued", unit: "queued", lint: "completed" });
    expect(await stage.text(pr, "status")).toContain("`scan`: Overridden by ada");

    await repo.api.git.createRef({ ...repo.ref, ref: "refs/heads/release", sha: (await pr.get()).base.sha });
    await repo.api.pulls.update({ ...pr.ref, base: "release" });
    await stage.settled(pr);
    expect(await stage.text(pr, "status")).toContain("`scan` failed");
  });
});
