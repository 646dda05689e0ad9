import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { heldCommits } from "../../src/git/held.ts";
import { git } from "../../src/git/run.ts";

test("a pull request's commits are found in loose and packed refs alike, as git finds them", async () => {
  const dir = await mkdtemp(join(tmpdir(), "slipway-held-"));
  onTestFinished(() => rm(dir, { recursive: true }));
  const run = async (...args) => (await git(dir, args, { input: "" })).text;
  await run("init", "--quiet", "--bare");
  const tree = await run("mktree");
  const identity = ["-c", "user.name=ada", "-c", "user.email=ada@example.org"];
  const commits = ["packed", "outdated", "moved", "loose", "other"].map((name) =>
    run(...identity, "commit-tree", "-m", name, tree),
  );
  const [packed, outdated, moved, loose, other] = await Promise.all(commits);
  expect(await heldCommits(dir, "refs/pull-1/")).toEqual([]);

  await run("update-ref", "refs/pull-1/a", packed);
  await run("update-ref", "refs/lately/0", outdated);
  await run("update-ref", "refs/pull-10/a", other);
  await run("pack-refs", "--all");
  await run("update-ref", "refs/lately/0", moved);
  await run("update-ref", "refs/pull-1/b", loose);
  await writeFile(join(dir, "refs/pull-1/c.lock"), `${other}\n`);

  expect((await heldCommits(dir, "refs/pull-1/", "refs/lately/")).sort()).toEqual([packed, moved, loose].sort());
});
