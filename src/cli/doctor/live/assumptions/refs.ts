// Moving refs: how the queue lands a batch, and how Slipway's pushes keep from overwriting anybody's.
import { fastForward, refsUnder } from "../../../../github/refs.ts";
import { listed } from "../../../../lib/text/words.ts";
import { mayPass } from "../../../../policy/refusals.ts";
import { type Assumption, held, heldIf, notHeld, notSettled, shared } from "../assumption.ts";
import type { CommitName } from "../commits.ts";
import type { Lab } from "../lab.ts";
import { Setback } from "../setback.ts";

const land = (lab: Lab, branch: string, commit: CommitName) =>
  lab.insist(
    () => fastForward(lab.api, lab.nameOf(branch), lab.commits[commit]),
    (result) => result.outcome === "refused" && mayPass(result.reason),
  );

/** Two pull requests after a fast-forward over both, as far as GitHub has marked them as merged. */
const landedBatch = shared(async (lab) => {
  await lab.addBranch("batch-base", "root");
  const pulls = [await lab.openPull("left", "left", "batch-base"), await lab.openPull("right", "right", "batch-base")];
  const result = await land(lab, "batch-base", "bothMerged");
  if (result.outcome !== "landed")
    throw new Setback("GitHub refused a fast-forward.", "reason" in result ? result.reason : undefined);
  return lab.until(async () => {
    const [left, right] = await Promise.all(
      pulls.map(({ number }) => lab.pullWhere(number, ({ state }) => state === "merged")()),
    );
    return left && right && { left, right };
  });
});

export const REFS: Assumption[] = [
  {
    id: "fast-forward-only",
    claim: "Updating a branch without force refuses a commit that isn't a fast-forward, and says so.",
    matters: "It keeps the queue from overwriting a push to the base, and tells it to test again.",
    async settle(lab) {
      await lab.addBranch("diverged", "aside");
      const result = await land(lab, "diverged", "leftMerged");
      if (result.outcome === "refused")
        throw new Setback("GitHub refused, but not for want of a fast-forward.", result.reason);
      return result.outcome === "moved"
        ? held("GitHub refused it as no fast-forward.")
        : notHeld("GitHub accepted it.");
    },
  },
  {
    id: "batch-merged",
    claim: "A fast-forward marks the pull requests in it as merged, on a branch other than the default.",
    matters: "The queue lands merge commits that way. On a release branch, they would otherwise not show as merged.",
    settle: async (lab) =>
      (await landedBatch(lab))
        ? held("Both pull requests of a batch were marked as merged.")
        : notHeld(`After ${lab.patience}, the two pull requests of a batch weren't both marked as merged.`),
  },
  {
    id: "batch-merge-commit",
    claim: "After a batch's fast-forward, each `merge_commit_sha` is a landed commit that has the pull request's head.",
    matters: "`/cherry-pick` finds what to backport from that commit.",
    async settle(lab) {
      const batch = await landedBatch(lab);
      if (!batch) return notSettled("The batch's pull requests weren't marked as merged.");
      const { left, right, leftMerged, bothMerged } = lab.commits;
      const kinds = [
        { [left]: "its head", [leftMerged]: "its own merge commit", [bothMerged]: "the batch's last commit" }[
          batch.left.mergeCommit ?? ""
        ],
        { [right]: "its head", [bothMerged]: "its own merge commit" }[batch.right.mergeCommit ?? ""],
      ];
      const named = kinds.map((kind, index) => `the ${index ? "second" : "first"} named ${kind ?? "no such commit"}`);
      return heldIf(kinds.every(Boolean), `Of two pull requests, ${listed(named)}.`);
    },
  },
  {
    id: "push-lease",
    claim: "A push with a lease is refused when the branch has moved.",
    matters: "It keeps `/rebase` and `/regenerate` from overwriting what the author has just pushed.",
    async settle(lab) {
      await lab.addBranch("leased", "first");
      await lab.push("leased", "second", "first");
      const result = await lab.attemptPush("leased", "amended", "first");
      if (result.outcome === "refused") {
        // Git offered the push, since GitHub still advertised the old commit, and GitHub then compared the two.
        if (/cannot lock ref/.test(result.reason)) return held("GitHub refused the push.");
        throw new Setback("GitHub refused the push, perhaps for another reason.", result.reason);
      }
      return result.outcome === "stale" ? held("The push was refused as stale.") : notHeld("The push went through.");
    },
  },
  {
    id: "own-refs",
    claim: "A ref that is neither a branch nor a tag can be created and listed.",
    matters: "`/freeze` is kept in such a ref, so that it outlasts the loss of Redis.",
    async settle(lab) {
      const ref = await lab.addHiddenRef("frozen", "root");
      return (await lab.until(async () => (await refsUnder(lab.api, `refs/${lab.nameOf("")}`)).includes(ref)))
        ? held("It was created, and listed.")
        : notHeld(`${lab.patience} after it was created, it wasn't listed.`);
    },
  },
];
