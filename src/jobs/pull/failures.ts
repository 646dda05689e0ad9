// What Slipway does about failed and held checks without being asked.
import { listWorkflowRuns, releaseWorkflowRun } from "../../github/actions.ts";
import { latestOwn, type OwnCheck } from "../../github/checks.ts";
import { failuresComment, retestsLeft } from "../../messages/failures.ts";
import { code, paragraphs, plain } from "../../messages/markdown.ts";
import { withReply } from "../../messages/replies.ts";
import { waiverText } from "../../messages/runs.ts";
import type { Assessment } from "../../policy/assess.ts";
import type { Contribution } from "../../policy/contribution.ts";
import { decideRetest, NO_FAILURES, withFailures } from "../../policy/failures.ts";
import { standingOf, withAction } from "../../policy/ledger.ts";
import type { Situation } from "../../policy/situation.ts";
import { hasConsentToRun, isTrusted } from "../../policy/trust.ts";
import { listed, plural, quoted, shortSha } from "../../text/words.ts";
import { publishComment } from "../thread/answers.ts";
import { waiversOf } from "./orders.ts";
import { restart } from "./retest.ts";
import type { Step } from "./step.ts";

const bySlipway = ({ api, pull }: Step) => ({ kind: "event", id: 0, at: pull.readAt, author: api.app.login }) as const;

/** Slipway's own hold is about one head, so a push lifts it. */
export function liftRetestHold(step: Step): void {
  const { record, pull, api } = step;
  if (!record.retests || record.retests.sha === pull.head) return;
  record.retests = undefined;
  if (!standingOf(record.ledger).holds.some(({ author }) => author === api.app.login)) return;
  record.ledger = withAction(record.ledger, bySlipway(step), { type: "unhold", everyone: false });
}

/** Retests, or holds once the budget is spent. Answers whether it did either. */
export async function retestUnasked(
  step: Step,
  situation: Situation,
  { checks, lacksOnlyChecks }: Assessment,
): Promise<boolean> {
  const { record, pull } = step;
  const budget = situation.config.retest.auto;
  const eligible = lacksOnlyChecks && record.active && isTrusted(situation, standingOf(record.ledger));
  const decision = eligible ? decideRetest(checks, budget, pull.head, record.retests) : undefined;
  if (!decision) return false;

  if (decision.do === "retest") {
    const { problems, workflows } = await restart(step, decision.failed);
    // A workflow can't be run again until all its jobs have ended, and its ending wakes us.
    if (workflows === 0 && !decision.failed.some(({ run }) => run)) return false;
    if (problems.length > 0) {
      const key = `retest.${shortSha(pull.head)}.${decision.memory.used}`;
      record.replies = withReply(record.replies, { key, to: pull.author, typed: "/retest", head: pull.head, problems });
    }
  } else {
    const reason = `still failing after ${plural(budget, "automatic retest")}`;
    record.ledger = withAction(record.ledger, bySlipway(step), { type: "hold", reason });
    const problem = {
      cause: `Slipway put this on hold, because ${listed(decision.failed.map(({ name }) => quoted(name)))} is ${reason}.`,
      remedy: "Push a fix. If the failure isn't this pull request's, `/unhold` grants as many retests again.",
    };
    const key = `retests.${shortSha(pull.head)}.${record.ledger.length}`;
    record.replies = withReply(record.replies, {
      key,
      to: pull.author,
      typed: "/hold",
      head: pull.head,
      problems: [problem],
    });
  }
  record.retests = decision.memory;
  await step.save();
  return true;
}

const retestsText = ({ record, pull }: Step, { config }: Situation): string | undefined =>
  record.retests?.used
    ? retestsLeft(Math.max(config.retest.auto, record.retests.used), record.retests.used, pull.head)
    : undefined;

export const testingContribution = (step: Step, situation: Situation): Contribution => ({
  blockers: [],
  status: paragraphs(
    retestsText(step, situation),
    ...waiversOf(step)
      .filter(({ kind }) => kind !== "skip")
      .slice(0, 30)
      .map((waiver) => `${code(waiver.check)}: ${plain(waiverText(waiver))}.`),
  ),
});

export async function publishFailures(
  step: Step,
  situation: Situation,
  { checks, lacksOnlyChecks }: Assessment,
  own: OwnCheck[],
): Promise<void> {
  const { record, pull, flakes, ref } = step;
  const urlOf = (name: string) => latestOwn(own, pull.number, name)?.url;
  const willRetest = lacksOnlyChecks && (record.retests?.used ?? 0) < situation.config.retest.auto;
  record.failures = withFailures(record.failures ?? NO_FAILURES, checks, { head: pull.head, urlOf, willRetest });
  await step.save();
  const recent = record.failures.rows.length > 0 ? await flakes.recent(ref) : { jobs: {}, tests: {} };
  await publishComment(step, "failures", failuresComment(pull, record.failures, recent, retestsText(step, situation)));
}

/** Actions' runs get the repository's own powers, so only consent to this very version releases them. */
export async function releaseHeldWorkflows(step: Step, situation: Situation): Promise<void> {
  const { api, pull, record } = step;
  if (!hasConsentToRun(situation, standingOf(record.ledger))) return;
  const held = (await listWorkflowRuns(api, pull.head)).filter(({ conclusion }) => conclusion === "action_required");
  for (const run of held.filter(({ id }) => !record.releasedWorkflows?.includes(id)))
    await releaseWorkflowRun(api, run);
  record.releasedWorkflows = held.map(({ id }) => id);
}
