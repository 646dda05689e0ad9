import { expect, it } from "vitest";
import { describeOnCluster, testCluster } from "../support/cluster.ts";
import { enqueue, filesAt, says, tipOf, underTest } from "../support/queue.ts";
import { until, useStage } from "../support/stage.ts";

const image = testCluster?.toolboxImage;
const UNIT = "slipway/job/unit";

describeOnCluster("the merge queue, with pods", () => {
  const stage = useStage({ cluster: testCluster });
  const merged = (pr) => until("it is merged", async () => (await pr.get()).merged, { timeoutMs: 200_000 });

  it.concurrent.each(["merge", "squash", "rebase"])(
    "by %s, of two that break together only the first lands",
    async (method) => {
      const run = [
        'echo "testing $JOB_TYPE $PULL_REFS"',
        'if [ -e a.txt ] && [ -e b.txt ]; then echo "a and b disagree"; exit 1; fi',
      ];
      const repo = await stage.repository({
        config: { approval: { lgtm: 0 }, merge: { method, queue: {} }, jobs: { unit: { image, run } } },
      });
      const [a, b] = await Promise.all(
        ["a", "b"].map(
          async (name) =>
            (await stage.open(repo, { branch: name, files: { [`${name}.txt`]: name }, settle: false })).pr,
        ),
      );
      for (const pr of [a, b]) expect((await stage.finished(pr, UNIT)).conclusion).toBe("success");
      await stage.say(a, "mira", "/freeze");
      for (const pr of [a, b]) {
        await enqueue(pr);
        await says(pr, "status", "frozen");
      }
      await a.comment("mira", "/thaw");

      await merged(a);
      const reply = await says(b, "replies", `because \`${UNIT}\` failed`);
      expect(reply).toMatch(
        new RegExp(`testing batch main:\\w+,${a.number}:\\w+,${b.number}:\\w+\\s+a and b disagree`),
      );
      const [, page] = /\[The run\]\((.+?)\)/.exec(reply);
      expect(await (await fetch(page)).text()).toMatch(/<title>Failed: .*a and b disagree/s);
      expect([await filesAt(repo, "main"), (await b.get()).state]).toEqual([["a.txt"], "open"]);

      const { data: tip } = await repo.api.git.getCommit({ ...repo.ref, commit_sha: await tipOf(repo) });
      expect([tip.parents.length, tip.message]).toEqual(
        {
          merge: [2, expect.stringContaining(`Merge pull request #${a.number} from harbour/a`)],
          squash: [1, expect.stringContaining(`a (#${a.number})`)],
          rebase: [1, expect.stringContaining("Make a change")],
        }[method],
      );
      if (method === "merge") expect((await a.check(UNIT, tip.sha)).output.title).toBe("Passed on the same tree");
      await underTest(repo);
    },
  );

  it.concurrent("runs the queue's own jobs, by the default branch's rules, and cancels those it no longer needs", async () => {
    const jobs = { e2e: { on: "queue", image, run: "if [ -e slow.txt ]; then sleep 3600; fi" } };
    const repo = await stage.repository({ config: { approval: { lgtm: 0 }, merge: { queue: {} }, jobs } });
    const { pr, copy } = await stage.open(repo, { files: { "slow.txt": "", ".github/slipway.yml": "{}\n" } });
    await enqueue(pr);
    const [slow] = await underTest(repo, "slow.txt");
    await until("its job is running", async () => (await pr.check("slipway/job/e2e", slow))?.status === "in_progress");

    await stage.push(pr, copy, { "slow.txt": null });
    await until("that is cancelled", async () => (await pr.check("slipway/job/e2e", slow)).conclusion === "cancelled");
    await enqueue(pr);
    await merged(pr);
    expect((await pr.check("slipway/job/e2e", await tipOf(repo))).conclusion).toBe("success");
  });
});
