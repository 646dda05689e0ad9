import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { checkoutFor } from "../../src/git/job-checkout.ts";
import { localRepository } from "./repository.ts";

/** Git in a repository that has nothing but the checkout. */
function unpack(mirror, checkout) {
  const cwd = mkdtempSync(join(mirror.scratch, "unpacked-"));
  const git = (line, input) =>
    execFileSync("git", line.split(" "), { cwd, input, env: { PATH: process.env.PATH }, stdio: "pipe" })
      .toString()
      .trim();
  git("init");
  git("index-pack --stdin", readFileSync(checkout.packFile));
  writeFileSync(join(cwd, ".git/shallow"), checkout.shallow.map((sha) => `${sha}\n`).join(""));
  for (const [name, sha] of Object.entries(checkout.refs)) git(`update-ref ${name} ${sha}`);
  git(`checkout --detach ${checkout.commit}`);
  git("fsck --connectivity-only");
  return git;
}

it("gives a commit alone when there is no base", async () => {
  const { copy, mirror } = await localRepository({ a: "1" });
  const sha = await copy.commit("Second", { a: "2" });
  const checkout = await checkoutFor(mirror, { sha });
  const git = unpack(mirror, checkout);
  expect(git("log --format=%H:%T")).toBe(`${sha}:${checkout.tree}`);
  await checkout.dispose();
  expect(existsSync(checkout.packFile)).toBe(false);
});

it("packs a commit once for jobs that start together, and keeps the pack until the last has it", async () => {
  const { mirror, start: sha } = await localRepository({ a: "1" });
  const first = await checkoutFor(mirror, { sha });
  const second = await checkoutFor(mirror, { sha });
  expect(second.packFile).toBe(first.packFile);
  await first.dispose();
  await first.dispose();
  expect(existsSync(second.packFile)).toBe(true);
  await second.dispose();
  expect(existsSync(second.packFile)).toBe(false);
  expect(existsSync((await checkoutFor(mirror, { sha })).packFile)).toBe(true);
});

it("merges the head into the base, the same way each time, with just the history between them", async () => {
  const { copy, mirror, start } = await localRepository({ a: "1" });
  const fork = await copy.commit("Fork here", { a: "2" });
  const baseSha = await copy.commit("Base moves", { base: "1" });
  await copy.branch("change", fork);
  await copy.commit("One", { one: "1" });
  const sha = await copy.commit("Two", { two: "2" });

  const request = { sha, baseSha, baseBranch: "release/1.0" };
  const checkout = await checkoutFor(mirror, request);
  const git = unpack(mirror, checkout);
  expect(git("log -1 --format=%P:%T")).toBe(`${baseSha} ${sha}:${checkout.tree}`);
  expect(git("ls-files")).toBe("a\nbase\none\ntwo");
  expect(git(`diff --name-only ${baseSha}`)).toBe("one\ntwo");
  expect(git(`log --format=%s ${baseSha}..${sha}`)).toBe("Two\nOne");
  expect(git(`merge-base origin/release/1.0 ${sha}`)).toBe(fork);
  expect(git("rev-parse release/1.0")).toBe(baseSha);
  expect(() => git(`cat-file -e ${start}`)).toThrow();
  expect(git("log -1 --format=%ct")).toBe(String(Number(git(`log -1 --format=%ct ${baseSha}`)) + 1));
  expect((await checkoutFor(mirror, request)).commit).toBe(checkout.commit);
});

it("lists only the branch's own commits after it has merged its base", async () => {
  const { copy, mirror, start } = await localRepository({ a: "1" });
  await copy.commit("Base one", { a: "2" });
  const baseSha = await copy.commit("Base two", { a: "3" });
  await copy.branch("change", start);
  await copy.commit("Own", { own: "1" });
  await copy.git("merge", "-m", "Catch up", baseSha);
  const sha = await copy.head();

  const git = unpack(mirror, await checkoutFor(mirror, { sha, baseSha }));
  expect(git(`log --format=%s ${baseSha}..${sha}`)).toBe("Catch up\nOwn");
  expect(git(`merge-base --all ${baseSha} ${sha}`)).toBe(baseSha);
});

it("names the files that conflict", async () => {
  const { copy, mirror, start } = await localRepository({ a: "1", b: "1" });
  const baseSha = await copy.commit("Ours", { a: "2", b: "2" });
  await copy.branch("change", start);
  const sha = await copy.commit("Theirs", { a: "3", b: "3" });
  await expect(checkoutFor(mirror, { sha, baseSha })).rejects.toThrow("conflicts with its base branch in `a` and `b`.");
});

it("refuses a branch name that git wouldn't take", async () => {
  const { mirror, start } = await localRepository({ a: "1" });
  await expect(checkoutFor(mirror, { sha: start, baseBranch: "two\nlines" })).rejects.toThrow("not a branch name");
});

it("gives the head alone when asked to, with its base beside it", async () => {
  const { copy, mirror, start } = await localRepository({ a: "1" });
  const baseSha = await copy.commit("Base moves", { a: "2" });
  await copy.branch("change", start);
  const sha = await copy.commit("Own", { own: "1" });
  const git = unpack(mirror, await checkoutFor(mirror, { sha, baseSha, baseBranch: "main", asItIs: true }));
  expect([git("rev-parse HEAD"), git("show HEAD:a"), git("show main:a")]).toEqual([sha, "1", "2"]);
});

it("has the tags and the history that `git describe` needs, and no more", async () => {
  const { copy, mirror, start } = await localRepository({ a: "1" });
  await copy.git("tag", "-a", "-m", "Old", "v0.9.0");
  const beforeRelease = await copy.commit("Before", { a: "2" });
  await copy.commit("Release", { a: "3" });
  await copy.git("tag", "-a", "-m", "Release", "v1.0.0");
  await copy.branch("old-work", beforeRelease);
  await copy.commit("Begun before the release", { old: "1" });
  await copy.git("checkout", "main");
  await copy.git("merge", "--no-ff", "-m", "Merge old work", "old-work");
  await copy.git("tag", "nightly");
  const baseSha = await copy.commit("Base", { a: "4" });
  await copy.branch("change");
  const sha = await copy.commit("Own", { own: "1" });

  for (const request of [{ sha }, { sha, baseSha, asItIs: true }]) {
    const git = unpack(mirror, await checkoutFor(mirror, request));
    for (const line of ["describe --tags", "describe", "describe --tags --match=v*"]) {
      expect(git(line)).toBe(await copy.git(...line.split(" ")));
    }
    expect(() => git(`cat-file -e ${start}`)).toThrow();
  }
  expect(unpack(mirror, await checkoutFor(mirror, { sha, baseSha }))("describe")).toMatch(/^v1\.0\.0-5-g/);
});
