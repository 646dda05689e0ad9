import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Client } from "../../playground/client/index.ts";
import { startPlayground } from "../../playground/index.ts";
import { readSettings } from "../../src/config/settings.ts";
import { isUnknownCommit, Mirrors } from "../../src/git/mirror.ts";
import { git } from "../../src/git/run.ts";
import { GitHubApp } from "../../src/github/app.ts";
import { createProbot } from "../../src/github/clients.ts";
import { listInstallations } from "../../src/github/installations.ts";
import { createLog } from "../../src/lib/log.ts";

test("a mirror fetches only what is new, without a look at other pull requests' refs, and keeps it until released", async () => {
  const playground = await startPlayground({ bot: false });
  const dataDir = await mkdtemp(join(tmpdir(), "slipway-mirror-"));
  onTestFinished(() => Promise.all([playground.stop(), rm(dataDir, { recursive: true })]));
  // So many objects arrive as a pack, and a few as loose files.
  const files = Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`${index}.txt`, `${index}\n`]));
  const repo = await new Client(playground).createRepository("ada", { name: "tug", files });
  const copy = await repo.clone();
  const settings = readSettings(playground.env).github;
  const github = new GitHubApp(createProbot(settings, createLog("silent")), settings);
  const [{ id: installationId }] = await listInstallations(github);
  const mirrors = new Mirrors(dataDir, playground.git, (id) => github.token(id));
  const [first, second] = [1, 2].map((number) => mirrors.of({ ...repo.ref, installationId, repoId: 7, number }));
  const packs = () => readdir(join(first.dir, "objects/pack"));

  // A worker may be asked for the tags before it has any commit.
  expect(await first.tags()).toEqual([]);

  const base = await copy.head();
  await first.fetch(base);
  const cloned = await packs();
  expect(cloned).not.toEqual([]);

  // Any git that read this ref would fail.
  const brokenRef = join(first.dir, "refs/pull-1", base);
  const sound = await readFile(brokenRef);
  await writeFile(brokenRef, `${"1".repeat(40)}\n`);
  const head = await copy.commit("Move on", { "0.txt": "changed\n" });
  await copy.push();
  await second.fetch(base, head);
  expect(await packs()).toEqual(cloned);
  await writeFile(brokenRef, sound);

  await first.release();
  await git(first.dir, ["gc", "--quiet", "--prune=now"]);
  expect((await git(first.dir, ["for-each-ref", "--format=%(objectname)", "refs/pull-*/*"])).text.split("\n")).toEqual(
    [base, head].sort(),
  );
  await second.fetch(head);
  expect((await git(first.dir, ["show", `${head}:0.txt`])).text).toBe("changed");
  expect(isUnknownCommit(await second.fetch("2".repeat(40)).catch((error) => error))).toBe(true);
});
