import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { WorkingCopy } from "../../playground/client/working-copy.ts";
import { parseTags } from "../../src/git/tags.ts";

/** A repository on disk, and a mirror that fetches from it by path. */
export async function localRepository(files) {
  const root = await mkdtemp(join(tmpdir(), "slipway-git-"));
  onTestFinished(() => rm(root, { recursive: true }));
  const copy = new WorkingCopy(await mkdtemp(join(root, "copy-")), "wes");
  const dir = join(root, "mirror.git");
  await copy.git("init", "--initial-branch=main");
  await copy.git("init", "--bare", dir);
  const start = await copy.commit("Start", files);
  const fetch = async (...shas) =>
    shas.length > 0 && copy.git("push", dir, ...new Set(shas.map((sha) => `${sha}:refs/held/${sha}`)));
  const tags = async () => parseTags(await copy.git("ls-remote", "--tags", "."));
  return { copy, start, mirror: { dir, scratch: join(root, "scratch"), fetch, tags } };
}
