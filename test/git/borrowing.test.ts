import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { quarantine } from "../../src/git/fetch.ts";
import { git } from "../../src/git/run.ts";

test("git doesn't list the refs of a mirror whose objects it borrows, which has some for each pull request", async () => {
  const dir = await mkdtemp(join(tmpdir(), "slipway-git-"));
  onTestFinished(() => rm(dir, { recursive: true }));
  for (const name of ["mirror", "borrower"]) await git(dir, ["init", "--quiet", "--bare", name]);
  const env = { ...(await quarantine(join(dir, "mirror"), join(dir, "borrower"))), GIT_TRACE: "1" };
  // A fetch ends with this check.
  const { stderr } = await git(join(dir, "borrower"), ["rev-list", "--stdin", "--alternate-refs"], { env });
  expect(stderr).toContain(join(dir, "mirror"));
  expect(stderr).not.toMatch(/for-each-ref|\bsh -c/);
});
