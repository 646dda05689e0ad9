// A pull request as the pages show it, from the same plan as its gate and its status comment.

import type { FeaturePlan } from "../../../features/shared/feature.ts";
import type { AssessedState } from "../../../features/shared/plan/state.ts";
import type { Problem } from "../../../lib/problem.ts";
import { clip } from "../../../lib/text/words.ts";
import type { Pull } from "../../../policy/facts.ts";
import type { Overview } from "../../../policy/overview.ts";
import { QUEUE_REPLY } from "../../../policy/replies.ts";
import { nextStep } from "./reports.ts";

const MAX_BLOCKERS = 6;
const MAX_PEOPLE = 200;

const EJECTED = { cause: "It has left the merge queue.", remedy: "Once that is mended, comment `/merge` again." };

const inBrief = (problems: Problem[]): Problem[] =>
  problems
    .slice(0, MAX_BLOCKERS)
    .map(({ cause, remedy, link }) => ({ cause: clip(cause, 400), remedy: clip(remedy, 400), link }));

/** All there is to say of a closed pull request. */
export const bareOverview = ({ number, title, author, state, draft, head, baseBranch, labels, createdAt }: Pull) =>
  ({
    ...{ number, title, author, state, draft, head, baseBranch, labels, createdAt },
    ...{ blockers: [], blockerCount: 0, mergeWanted: false, waitsFor: [] },
  }) satisfies Overview;

function ejectionOf({ commandState, assessment, record, pull }: AssessedState): Problem[] | undefined {
  if (commandState.ejected !== pull.head || assessment.merge) return undefined;
  const { earlier, latest } = record.replies;
  const reply = [...earlier, ...latest].findLast(({ key }) => key.startsWith(QUEUE_REPLY));
  // Only the last few replies are kept.
  return inBrief(reply?.problems ?? [EJECTED]);
}

export function overviewOf(state: AssessedState, progress?: FeaturePlan["progress"]): Overview {
  const { assessment } = state;
  const { problems } = assessment.steady;
  return {
    ...bareOverview(state.pull),
    labels: assessment.labels.resulting,
    blockers: inBrief(problems),
    blockerCount: problems.length,
    mergeWanted: assessment.merge !== undefined,
    waitsFor: assessment.waitsFor.slice(0, MAX_PEOPLE),
    waitsForNames: assessment.waitsForNames.slice(0, MAX_PEOPLE),
    next: progress?.text ?? nextStep(state, assessment),
    queue: progress && { title: progress.title, isFrozen: progress.isFrozen },
    ejection: ejectionOf(state),
    isRefused: assessment.merge && assessment.refusal && problems.length === 0 ? true : undefined,
  };
}
