// GitHub's merge route, which `/merge` and the queue's squashes and rebases use.
import { mergeTrees, treeOf } from "../../../../git/compare.ts";
import { attemptMerge } from "../../../../github/scratch-calls.ts";
import { mayPass } from "../../../../policy/refusals.ts";
import { type Assumption, held, heldIf, notHeld, shared } from "../assumption.ts";
import { Setback } from "../setback.ts";

const triedOldHead = shared(async (lab) => {
  const { api, commits, repository } = lab;
  await lab.addBranch("merge-base", "root");
  const { number } = await lab.openPull("merge", "early", "merge-base");
  await lab.push("merge", "late", "early");
  await lab.need(
    "show a pull request's new head",
    lab.pullWhere(number, ({ head }) => head === commits.late),
  );
  // The base moves last, so that any test merge which GitHub has kept is out of date.
  await lab.push("merge-base", "aside", "root");
  const result = await lab.insist(
    () => attemptMerge(api, number, commits.early, repository.method),
    (each) => "reason" in each && each.status !== 409 && mayPass(each.reason),
  );
  return { number, result };
});

const merged = shared(async (lab) => {
  const { number, result: early } = await triedOldHead(lab);
  if ("data" in early) return { number, commit: early.data.sha };
  const result = await lab.insist(
    () => attemptMerge(lab.api, number, lab.commits.late, lab.repository.method),
    (each) => "reason" in each && mayPass(each.reason),
  );
  if ("reason" in result) throw new Setback(`GitHub refused the merge with ${result.status}.`, result.reason);
  return { number, commit: result.data.sha };
});

export const MERGING: Assumption[] = [
  {
    id: "stale-head",
    claim: "A merge whose `sha` is no longer the head is refused with 409.",
    matters: "It is all that stops a push at the last moment from being merged without review.",
    async settle(lab) {
      const { result } = await triedOldHead(lab);
      if ("data" in result) return notHeld("GitHub merged the pull request.");
      if (result.status === 409) return held("GitHub answered 409.");
      throw new Setback(`GitHub refused the merge with ${result.status}, perhaps for another reason.`, result.reason);
    },
  },
  {
    id: "merged-tree",
    claim: "GitHub merges onto the base as it is now, and gets the same tree as git.",
    matters: "The queue tests git's merge, and halts when what GitHub merged differs.",
    async settle(lab) {
      const { mirror, commits, repository } = lab;
      const { commit } = await merged(lab);
      await mirror.fetch(commit);
      const isSame = (await treeOf(mirror, commit)) === (await mergeTrees(mirror, commits.aside, commits.late)).tree;
      return heldIf(
        isSame,
        `A ${repository.method} onto a base that had just moved gave ${isSame ? "that" : "another"} tree.`,
      );
    },
  },
  {
    id: "merge-commit",
    claim: "A merged pull request's `merge_commit_sha` is the commit that the merge made.",
    matters: "The queue checks that commit when a merge's answer is lost, and `/cherry-pick` starts from it.",
    async settle(lab) {
      const { number, commit } = await merged(lab);
      const isMerged = lab.pullWhere(number, ({ state }) => state === "merged");
      const isSame = (await lab.need("show the pull request as merged", isMerged)).mergeCommit === commit;
      return heldIf(
        isSame,
        `The first reading that showed it as merged ${isSame ? "named" : "didn't name"} that commit.`,
      );
    },
  },
];
