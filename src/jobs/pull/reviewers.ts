import { parseCalls } from "../../commands/parse.ts";
import type { Config } from "../../config/schema.ts";
import { isRefusal, reasonOf } from "../../github/errors.ts";
import { changeReviewRequests } from "../../github/issues.ts";
import { requestReviews } from "../../github/people.ts";
import { chooseReviewers, requiredTeams } from "../../policy/reviewers.ts";
import { ProblemError } from "../../problem.ts";
import { listed, quoted } from "../../text/words.ts";
import type { Ownership } from "./ownership.ts";
import type { Step } from "./step.ts";

/** GitHub's limit for one pull request. */
const MOST_REQUESTS = 15;

/** Unless `asked`, it acts once: when the pull request is first ready for review. */
export async function requestReviewers(
  step: Step,
  config: Config,
  ownership: Ownership | undefined,
  asked: boolean,
): Promise<void> {
  const { pull, record, log } = step;
  const count = config.approval.requestReviewers;
  if (asked) return request(step, ownership, Math.max(1, count));
  if (record.reviewersRequested || pull.draft) return;

  const chosenByAuthor = parseCalls(pull.body).some(({ name }) => name === "cc");
  if (ownership && count > 0 && !chosenByAuthor && pull.createdAt >= record.since) {
    try {
      // Those already asked count, so a pass that is repeated after a crash adds nobody.
      await request(step, ownership, Math.max(0, count - pull.requestedReviewers.length));
    } catch (error) {
      if (!(error instanceof ProblemError)) throw error;
      log.info({ reason: error.message }, "Requested no reviews");
    }
  }
  record.reviewersRequested = true;
}

async function request({ api, pull, log }: Step, ownership: Ownership | undefined, count: number): Promise<void> {
  const chosen = ownership ? chooseReviewers(ownership.owners.values(), pull, count, ownership.isCollaborator) : [];
  const reviewers = chosen.slice(0, Math.max(0, MOST_REQUESTS - pull.requestedReviewers.length));
  const remedy = "Name somebody with `/cc`.";
  const teams = requiredTeams(ownership?.owners.values() ?? [], pull.baseRepo.owner);
  if (reviewers.length === 0 && teams.length === 0)
    throw new ProblemError({ cause: "No other owner of the changed files can be asked.", remedy });
  let refused: string[] = [];
  try {
    if (reviewers.length > 0) await requestReviews(api, pull.number, reviewers);
    // Apart, so that a team without access doesn't keep the people from being asked.
    if (teams.length > 0) refused = await changeReviewRequests(api, pull.number, teams, false);
  } catch (error) {
    if (!isRefusal(error)) throw error;
    throw new ProblemError({ cause: `GitHub refused to request the reviews: ${reasonOf(error)}.`, remedy });
  }
  if (reviewers.length === 0 && refused.length === teams.length) {
    const cause = `GitHub refused to request a review from ${listed(refused.map(quoted))}.`;
    throw new ProblemError({ cause, remedy: "Check the team's name, and give it access to the repository." });
  }
  log.info({ reviewers, teams, refused }, "Requested reviews");
}
