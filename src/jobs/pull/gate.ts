// Promise 11: GitHub's button trusts a green gate, so one is on show only while Slipway would merge.
import { cancelCheck, latestOfAnyPull, latestOwn, type OwnCheck, readChecks, showCheck } from "../../github/checks.ts";
import type { RepoApi } from "../../github/repo.ts";
import type { CheckReport } from "../../messages/check-report.ts";
import type { Assessment, Facts } from "../../policy/assess.ts";
import { GATE_CHECK } from "../../policy/checks.ts";
import { standingOf } from "../../policy/ledger.ts";
import type { Twin } from "../../policy/twins.ts";
import { type GreenGate, setGreenGate } from "../../store/green-gates.ts";
import { pullPath } from "../../web/paths.ts";
import type { Pass } from "../services.ts";
import { urlOf } from "./pages.ts";
import type { Step } from "./step.ts";

const othersAt = async ({ repos, ref }: Pass, head: string): Promise<number[]> =>
  (await repos.openAtHead(ref, head)).filter((number) => number !== ref.number).sort((a, b) => a - b);

export async function readTwins(step: Step): Promise<Twin[]> {
  const { pulls, ref, pull } = step;
  return Promise.all(
    (await othersAt(step, pull.head)).map(async (number) => {
      const { gate, heads, ledger = [] } = (await pulls.record({ ...ref, number })) ?? {};
      // A hold is stored some time before the verdict that follows from it.
      const isHeld = standingOf(ledger).holds.length > 0;
      const isHeldHere = isHeld && heads?.latest?.baseBranch === pull.baseBranch;
      return { number, isHeldHere, isClear: !isHeld && gate?.head === pull.head && gate.isClear };
    }),
  );
}

async function wakeTwins(pass: Pass, head: string): Promise<void> {
  for (const number of await othersAt(pass, head)) await pass.wakes.now("pull", { pull: { ...pass.ref, number } });
}

export const isGreen = (own: OwnCheck[]): boolean => latestOfAnyPull(own, GATE_CHECK)?.state === "success";

/** Where another pull request's check run is newer and says otherwise, ours are hidden, so that a new one is made. */
export function inTheLead(own: OwnCheck[], number: number, { name, state }: Pick<CheckReport, "name" | "state">) {
  const last = latestOfAnyPull(own, name);
  const isOutranked =
    last && last !== latestOwn(own, number, name) && (last.state === "success") !== (state === "success");
  return isOutranked ? own.filter((check) => check.name !== name) : own;
}

const retracting = ({ api, github, ref, lease }: Step): RepoApi => ({
  ...api,
  octokit: github.client(ref.installationId, lease, "retraction"),
});

/** Shows a gate that isn't green, ahead of every other write. */
export async function closeGate(step: Step, own: OwnCheck[], gate: CheckReport): Promise<void> {
  const { pull, ref } = step;
  const detailsUrl = urlOf(step, pullPath(ref));
  await showCheck(retracting(step), pull, inTheLead(own, pull.number, gate), { ...gate, detailsUrl });
}

/** To be called before a green gate is shown, and after one that isn't. */
export async function rememberGate(step: Step, isClear: boolean, green?: GreenGate["roles"]): Promise<void> {
  const { record, pull, lease, ref } = step;
  const before = record.gate;
  if (green || before?.mayBeGreen) await setGreenGate(lease, ref, green);
  record.gate = { head: pull.head, isClear, mayBeGreen: green !== undefined };
  await step.save();
  if (before?.head !== pull.head || before.isClear !== isClear || step.resumed) await wakeTwins(step, pull.head);
}

/** The roles of those whose word counts. Without OWNERS, only people with a role have one. */
export function rolesBehind({ roles, standing, hasOwners }: Facts, { lgtm }: Assessment): GreenGate["roles"] {
  const people = [...lgtm.by, ...standing.approvals.map(({ author }) => author)].map((login) => login.toLowerCase());
  return [...roles].filter(([login, role]) => people.includes(login) && (hasOwners || role !== "anyone"));
}

/** A commit can become the head again, or another pull request's, so a green gate doesn't stay behind on it. */
export async function leaveHead(step: Step): Promise<void> {
  const { api, record, pull, lease, ref } = step;
  const { gate } = record;
  if (!gate || (gate.head === pull.head && pull.state === "open")) return;
  if (gate.mayBeGreen) {
    const hasLanded = pull.state === "merged" && gate.head === pull.head;
    const shown = hasLanded ? undefined : latestOwn((await readChecks(api, gate.head)).own, pull.number, GATE_CHECK);
    if (shown?.state === "success")
      await cancelCheck(retracting(step), shown.id, "This commit is no longer the head of an open pull request.");
    await setGreenGate(lease, ref);
  }
  await wakeTwins(step, gate.head);
  record.gate = undefined;
  record.mergeGroup = undefined;
  await step.save();
}
