// The evidence from which policy/heads.ts tells when a head arrived, and when the base changed.
import { branchTip, deleteRef } from "../../../../github/refs.ts";
import { changePull } from "../../../../github/scratch-calls.ts";
import { readLastPush, readTimeline } from "../../../../github/timeline.ts";
import type { TimelineEvent } from "../../../../policy/heads.ts";
import { type Assumption, held, heldIf, notHeld, notSettled, offset, shared, type Verdict } from "../assumption.ts";
import type { CommitName } from "../commits.ts";
import type { Lab } from "../lab.ts";
import { subject } from "./subject.ts";

/** `pull` is the first reading that has the new head. */
async function pushHead(lab: Lab, commit: CommitName, from: CommitName) {
  const { number } = await subject(lab);
  const began = await lab.nextSecond();
  await lab.push("change", commit, from);
  const isNew = lab.pullWhere(number, ({ head }) => head === lab.commits[commit]);
  return { began, pull: await lab.need("show a pull request's new head", isNew) };
}

const pushed = shared((lab) => pushHead(lab, "second", "first"));

const forcePushed = shared(async (lab) => {
  await pushed(lab);
  return pushHead(lab, "amended", "second");
});

const retargeted = shared(async (lab) => {
  const { number } = await subject(lab);
  await lab.addBranch("other-base", "root");
  const base = lab.nameOf("other-base");
  const began = await lab.nextSecond();
  await changePull(lab.api, number, { base });
  const isNew = lab.pullWhere(number, ({ baseBranch }) => baseBranch === base);
  return { began, pull: await lab.need("show a pull request's new base", isNew) };
});

/** A time that is too early would let a comment from before the change pass for consent to it. */
async function recorded(lab: Lab, began: number, look: () => Promise<TimelineEvent | undefined>): Promise<Verdict> {
  const event = await lab.until(look);
  if (!event) return notHeld(`After ${lab.patience}, it had no such entry.`);
  return heldIf(event.at >= began, `Its entry is dated ${offset(event.at - began)} the last answer before the change.`);
}

export const HEADS: Assumption[] = [
  {
    id: "push-activity",
    claim: "The repository's activity lists an ordinary push, with both heads and its time.",
    matters: "When a webhook is lost, that time tells whether a command came after the head.",
    async settle(lab) {
      const { began, pull } = await pushed(lab);
      const isOurs = (event: TimelineEvent) => event.type === "pushed" && event.before === lab.commits.first;
      return recorded(lab, began, async () => (await readLastPush(lab.api, pull)).find(isOurs));
    },
  },
  {
    id: "pushed-at",
    claim: "Once a pull request shows a new head, its repository's `pushed_at` is no earlier than that push.",
    matters: "Slipway takes a head to have arrived by `pushed_at`. If that lags, `/lgtm` can count for an unseen head.",
    async settle(lab) {
      const leads = [await pushed(lab), await forcePushed(lab)].flatMap(({ began, pull }) => {
        const pushedAt = pull.headRepo?.pushedAt;
        return pushedAt === undefined ? [] : [pushedAt - began];
      });
      if (leads.length < 2) return notSettled("GitHub gave no `pushed_at`, and Slipway does without it then.");
      const least = Math.min(...leads);
      return least >= 0
        ? held("It was up to date in the first reading after each of two pushes. A rare lag would not show in two.")
        : notHeld(`Beside the new head, it was still ${offset(least)} the push began.`);
    },
  },
  {
    id: "timeline-force-push",
    claim: "The timeline records a force-push, with both heads and its time.",
    matters: "It shows a head that came and went while webhooks were lost, which ends consent.",
    async settle(lab) {
      const { began, pull } = await forcePushed(lab);
      const { second, amended } = lab.commits;
      const isOurs = (event: TimelineEvent) =>
        event.type === "pushed" && event.before === second && event.after === amended;
      return recorded(lab, began, async () => (await readTimeline(lab.api, pull)).find(isOurs));
    },
  },
  {
    id: "timeline-retarget",
    claim: "The timeline records a change of base, with its time.",
    matters: "A change of base ends all consent, even if it is undone and its webhooks are lost.",
    async settle(lab) {
      const { began, pull } = await retargeted(lab);
      const isOurs = ({ type }: TimelineEvent) => type === "retargeted";
      return recorded(lab, began, async () => (await readTimeline(lab.api, pull)).find(isOurs));
    },
  },
  {
    id: "retarget-updates-pull",
    claim: "Once a pull request shows a new base, its `updated_at` is no earlier than that change.",
    matters: "Slipway ends the consent that was given up to that time.",
    async settle(lab) {
      const { began, pull } = await retargeted(lab);
      const lead = pull.updatedAt - began;
      return heldIf(lead >= 0, `Beside the new base, it was ${offset(lead)} the last answer before the change.`);
    },
  },
  {
    id: "base-deletion",
    claim: "Deleting a branch closes the pull requests that target it.",
    matters: "Slipway keeps a backport's branch while a pull request targets it. Nothing breaks if this doesn't hold.",
    async settle(lab) {
      const { number } = await subject(lab);
      const isOurs = lab.pullWhere(
        number,
        (pull) => pull.state === "open" && pull.baseBranch.startsWith(lab.nameOf("")),
      );
      const { baseBranch } = await lab.need("show the pull request as open", isOurs);
      await deleteRef(lab.api, `heads/${baseBranch}`);
      await lab.need("delete a branch", async () => !(await branchTip(lab.api, baseBranch)));
      return (await lab.until(lab.pullWhere(number, ({ state }) => state === "closed")))
        ? held("The pull request was closed.")
        : notHeld(`After ${lab.patience}, the pull request wasn't closed.`);
    },
  },
];
