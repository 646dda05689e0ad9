import { mkdir, mkdtemp, readdir, rm, utimes, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Mirrors } from "../../src/git/mirror.ts";
import { pushCommit } from "../../src/git/push.ts";

const MB = 1024 * 1024;

test("the git cache drops what was long unused, then the least recently used, and never what is in use", async () => {
  const dir = await mkdtemp(join(tmpdir(), "slipway-cache-"));
  onTestFinished(() => rm(dir, { recursive: true }));
  const mirrors = new Mirrors(dir, "", async () => "");
  await mirrors.trim(0);
  for (const [repoId, hours] of Object.entries({ 1: 15 * 24, 2: 48, 3: 24, 4: 72, 5: 0.5 })) {
    const mirror = join(dir, "git", `${repoId}.git`);
    await mkdir(join(mirror, "objects"), { recursive: true });
    await writeFile(join(mirror, "objects", "pack"), Buffer.alloc(MB, 1));
    const usedAt = new Date(Date.now() - hours * 3_600_000);
    await utimes(mirror, usedAt, usedAt);
  }
  const leftAt = async (bytes) => {
    await mirrors.trim(bytes);
    return (await readdir(join(dir, "git"))).sort();
  };

  expect(await leftAt(100 * MB)).toEqual(["2.git", "3.git", "4.git", "5.git"]);
  mirrors.of({ installationId: 1, repoId: 4, owner: "harbour", repo: "tug", number: 1 });
  expect(await leftAt(3.5 * MB)).toEqual(["3.git", "4.git", "5.git"]);
  expect(await leftAt(0)).toEqual(["4.git", "5.git"]);
});

test("git pushes neither from nor to a repository in shadow mode", async () => {
  const mirrors = new Mirrors(join(tmpdir(), "slipway-never-made"), "", async () => "", undefined, ["quay"]);
  const push = (owner, target) =>
    pushCommit(
      mirrors.of({ installationId: 1, repoId: 1, owner, repo: "tug", number: 1 }),
      target,
      "a".repeat(40),
      "refs/a",
    );
  await expect(push("quay", "wes/tug")).rejects.toThrow("quay/tug is in shadow mode");
  await expect(push("harbour", "quay/tug")).rejects.toThrow("quay/tug is in shadow mode");
});
