import { expect, test } from "vitest";
import { WorkingCopy } from "../../playground/client/working-copy.ts";
import { cherryPickLanded, findLanded } from "../../src/git/cherry-pick.ts";
import { withWorkspace } from "../../src/git/workspace.ts";
import { localRepository } from "./repository.ts";

/** otto and then wanda change a file on `fix`, while main moves on. */
async function history() {
  const { copy, mirror, start } = await localRepository({ "a.txt": "old\n" });
  await copy.commit("Unrelated", { "main.txt": "main only\n" });
  await copy.branch("fix", start);
  await new WorkingCopy(copy.dir, "otto").commit("First", { "a.txt": "newer\n" });
  await new WorkingCopy(copy.dir, "wanda").commit("Second", { "a.txt": "newest\n" });

  async function backport(merge, target = start) {
    const head = await copy.git("rev-parse", "fix");
    const commitCount = Number(await copy.git("rev-list", "--count", "main..fix"));
    await copy.git("switch", "main");
    for (const command of merge) await copy.git(...command.split(" "));
    const landed = await findLanded(mirror, { head, commitCount, mergeCommit: await copy.head() });
    return withWorkspace(mirror, target, { name: "bot", email: "bot@example.org" }, async (workspace) => {
      const { type } = await cherryPickLanded(workspace, landed, "The title");
      const read = async (...args) => (await workspace.run(args)).text;
      return {
        type,
        log: await read("log", "--reverse", "--format=%an: %s%(trailers:key=Co-authored-by,separator=)", `${target}..`),
        message: await read("log", "-1", "--format=%B"),
        files: await read("grep", "-e", "", "HEAD"),
      };
    });
  }
  return { copy, start, backport };
}

const MERGE = ["merge --no-ff fix"];
const REBASE = ["switch --detach fix", "rebase main"];
const BOTH = "otto: First\nwanda: Second";
const FILES = "HEAD:a.txt:newest";

test.each([
  ["a merge", MERGE, BOTH],
  ["a squash", ["merge --squash fix", "commit -m Squashed"], "wes: Squashed"],
  ["a rebase", ["cherry-pick fix^^ fix^"], BOTH],
])("after %s only its own changes are picked, though it had merged main in", async (_, merge, log) => {
  const { copy, backport } = await history();
  await copy.git("merge", "main");
  expect(await backport(merge)).toMatchObject({ type: "picked", log, files: FILES });
});

test("a rebase that dropped a commit takes nothing else from main in its place", async () => {
  const { copy, backport } = await history();
  await copy.commit("The same as on main", { "main.txt": "main only\n" });
  expect(await backport(REBASE)).toMatchObject({ type: "picked", log: BOTH, files: FILES });
});

test("commits that were pushed straight to the base are found too", async () => {
  const { copy, backport } = await history();
  await copy.git("rebase", "main");
  expect(await backport(["merge --ff-only fix"])).toMatchObject({ type: "picked", log: BOTH, files: FILES });
});

test("a change made inside a merge commit is kept, in one commit that credits everyone", async () => {
  const { copy, backport } = await history();
  const trailers = "Signed-off-by: otto <otto@example.org>\nCo-authored-by: mira <mira@example.org>\nChange-Id: I12";
  await new WorkingCopy(copy.dir, "otto").commit(`Third [skip ci]\n\n#12 tells why.\n\n${trailers}`, {
    "a.txt": "3\n",
  });
  await copy.git("merge", "--no-commit", "main");
  await copy.commit("Merge main\n\nAnd adapt to it.", { "a.txt": "resolved\n" });
  const { log, message, ...picked } = await backport(MERGE);
  expect(picked).toEqual({ type: "picked", files: "HEAD:a.txt:resolved" });
  expect(log).toMatch(/^otto: The titleCo-authored-by: mira.*wanda.*wes <wes@example.org>$/);
  expect(message.split("\n\n")).toEqual([
    ...["The title", "* First", "* Second", "* Third (skip ci)", "#12 tells why.", "* Merge main", "And adapt to it."],
    `(cherry picked from commit ${await copy.head()})`,
    `${trailers}\nCo-authored-by: wanda <wanda@example.org>\nCo-authored-by: wes <wes@example.org>`,
  ]);
});

test("a CRLF file that predates eol=lf is picked as it is", async () => {
  const { copy, start, backport } = await history();
  await copy.commit("Add a script", { "run.bat": "one\r\n" });
  await copy.commit("Mend the script", { "run.bat": "two\r\nend" });
  await copy.branch("release", start);
  const target = await copy.commit("Set attributes", { ".gitattributes": "* text eol=lf\n" });
  const { log, files } = await backport(MERGE, target);
  expect([log.split("\n").length, files]).toEqual([4, expect.stringContaining("run.bat:two\r\n")]);
});

test.each([
  ["all of it as one commit", "newest\n", { type: "present", log: "", files: FILES }],
  ["something else", "other\n", { type: "conflict", log: "" }],
])("a branch that has %s gets no commit", async (_, content, expected) => {
  const { copy, start, backport } = await history();
  await copy.branch("release", start);
  expect(await backport(MERGE, await copy.commit("By hand", { "a.txt": content }))).toMatchObject(expected);
});
