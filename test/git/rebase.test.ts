import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { WorkingCopy } from "../../playground/client/working-copy.ts";
import { ruleBroken } from "../../src/git/push.ts";
import { inspectRebase, rebaseOnto } from "../../src/git/rebase.ts";
import { withWorkspace } from "../../src/git/workspace.ts";
import { rebaseLoss } from "../../src/policy/rebase.ts";
import { offerRef, pullCommand } from "../../src/policy/regenerate.ts";
import { localRepository, signWithStandIn } from "./repository.ts";

/** `fix` has one commit, and main has moved on. */
async function history(files = {}) {
  const { copy, mirror, start } = await localRepository({ "a.txt": "old\n", ...files });
  await copy.commit("Unrelated", { "main.txt": "one\n" });
  await copy.branch("fix", start);
  await copy.commit("Mend it\n\n#12 tells why.\n\nSigned-off-by: wes <wes@example.org>", { "a.txt": "new\n" });

  async function onMain(change) {
    await copy.git("switch", "main");
    await copy.commit("Move on", change);
    await copy.git("switch", "fix");
  }
  async function rebase(autosquash = false) {
    const [base, head] = (await copy.git("rev-parse", "main", "fix")).split("\n");
    await mirror.fetch(base);
    return withWorkspace(mirror, head, { name: "bot", email: "bot@example.org" }, async (workspace) => {
      const { sha: result } = await rebaseOnto(workspace, base, autosquash);
      const facts = await inspectRebase(mirror, workspace, { base, head, result });
      return { loss: rebaseLoss(facts)?.cause, messages: facts.rebased.map(({ message }) => message).join("") };
    });
  }
  return { copy, onMain, rebase };
}

test("a merge commit may go when it made no edit of its own", async () => {
  const { copy, rebase } = await history();
  await copy.git("merge", "main");
  expect((await rebase()).loss).toBeUndefined();
  await copy.write({ "a.txt": "edited in the merge\n" });
  await copy.git("commit", "--all", "--amend", "--no-edit");
  expect((await rebase()).loss).toMatch(/`a.txt` different.*edited in a merge commit/);
});

test("a merge commit's edit is kept even where it conflicts with the base and the other commits don't", async () => {
  const { copy, onMain, rebase } = await history();
  await copy.git("merge", "--no-commit", "main");
  await copy.commit("Merge main", { "main.txt": "mine\n" });
  await onMain({ "main.txt": "two\n" });
  expect((await rebase()).loss).toContain("can't check");
});

test("autosquash keeps every line of the message, and drops no credit", async () => {
  const { copy, rebase } = await history();
  await copy.commit("fixup! Mend it\n\nSigned-off-by: wes <wes@example.org>", { "a.txt": "newer\n" });
  await copy.commit("squash! Mend it\n\nMore.\n\nCo-authored-by: mira <mira@example.org>", { "a.txt": "newest\n" });
  expect(await rebase(true)).toEqual({ loss: undefined, messages: expect.stringMatching(/#12 tells.*by: mira/s) });

  const byWanda = "\n\nSigned-off-by: wanda <wanda@example.org>";
  await copy.commit(`Test it${byWanda}`, { "test.txt": "passes\n" });
  await copy.commit(`fixup! Mend it${byWanda}`, { "a.txt": "hers\n" });
  expect((await rebase(true)).loss).toContain("would drop `Signed-off-by: wanda");
  expect((await rebase(false)).loss).toBeUndefined();
});

test("an amend! that leaves out its target's sign-off is a loss", async () => {
  const { copy, rebase } = await history();
  await copy.commit("amend! Mend it\n\nMend it better");
  expect((await rebase(true)).loss).toContain("would drop `Signed-off-by: wes");
});

test("a person's signature is never stripped, though GitHub's may be", async () => {
  const { copy, rebase } = await history();
  await signWithStandIn(copy);
  const github = ["GIT_COMMITTER_NAME=GitHub", "GIT_COMMITTER_EMAIL=noreply@github.com"];
  await copy.run("env", ...github, "git", "commit", "--amend", "--no-edit", "--gpg-sign");
  expect((await rebase()).loss).toBeUndefined();
  await copy.git("commit", "--amend", "--no-edit", "--gpg-sign");
  expect((await rebase()).loss).toContain("strip the signature");
});

test.each(["text eol=lf", "text=auto eol=crlf", "ident", "working-tree-encoding=UTF-16"])(
  "a file that predates the attribute %s is left as it is",
  async (attribute) => {
    const { copy, rebase } = await history({ "run.bat": "one $Id: old $\r\ntwo\r\n" });
    await copy.write({ ".gitattributes": `*.bat ${attribute}\n` });
    await copy.git("add", ".gitattributes");
    await writeFile(join(copy.dir, ".git/info/attributes"), "* -text !eol !ident !working-tree-encoding\n");
    await copy.commit("Set attributes", { "run.bat": "one $Id: old $\r\nthree\r\n" });
    expect(await rebase()).toEqual({ loss: undefined, messages: expect.stringContaining("Set attributes") });
  },
);

test("the command that takes a regenerated commit can sign it, and takes in nothing else", async () => {
  const { copy, start } = await localRepository({ "a.txt": "old\n" });
  await new WorkingCopy(copy.dir, "bot").commit("Update generated code", { "api.txt": "generated\n" });
  await copy.git("update-ref", offerRef(1), "HEAD");
  await copy.git("reset", "--hard", start);
  await signWithStandIn(copy);
  await copy.run("sh", "-c", pullCommand(".", 1, true));
  expect(await copy.git("cat-file", "commit", "HEAD")).toMatch(
    new RegExp(`parent ${start}.*committer wes.*gpgsig`, "s"),
  );
  expect(await copy.git("diff", "--name-only", start, "HEAD")).toBe("api.txt");
});

test.each([
  [
    [
      "error: GH013: Repository rule violations found for refs/heads/fix.",
      "Review all repository rules at https://github.example.org/harbour/tug/rules",
      "",
      "- Cannot force-push to this branch",
      "- Commits must have verified signatures.",
      "  Found 1 violation:",
    ],
    "Repository rule violations found for refs/heads/fix. Cannot force-push to this branch. Commits must have verified signatures",
  ],
  [
    ["error: GH006: Protected branch update failed for refs/heads/fix.", "error: Cannot force-push to this branch"],
    "Protected branch update failed for refs/heads/fix. Cannot force-push to this branch",
  ],
  [["Resolving deltas: 100% (1/1), done."], undefined],
])("a refused push's reason is in the remote's lines: %#", (lines, reason) => {
  const stderr = `${lines.map((line) => `remote: ${line}        \n`).join("")}error: failed to push some refs\n`;
  expect(ruleBroken(stderr)).toBe(reason);
});
