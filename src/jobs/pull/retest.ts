import { unique } from "../../collections.ts";
import { rerunWorkflow } from "../../github/actions.ts";
import { isRefusal, reasonOf } from "../../github/errors.ts";
import type { JudgedCheck } from "../../policy/checks.ts";
import { type Vouch, withAsked } from "../../policy/pull-runs.ts";
import { runAgain } from "../../policy/runs.ts";
import { type Problem, ProblemError } from "../../problem.ts";
import { listed, quoted } from "../../text/words.ts";
import { gatherJudgedChecks } from "./checks.ts";
import type { Surroundings } from "./gather.ts";
import { definitionsOf, requestsOf } from "./orders.ts";
import type { Step } from "./step.ts";

/**
 * Runs these failed checks again where Slipway can. Gives what it couldn't, how many workflows it asked for, and
 * those that it can't ask for until they end.
 */
export async function restart({ api, record }: Step, failed: JudgedCheck[]) {
  record.runs = runAgain(record.runs, ({ check }) => failed.some(({ name, run }) => run && name === check));

  const holders = unique(failed.flatMap(({ external }) => external?.workflowRun ?? []));
  const workflows = holders.filter(({ conclusion }) => conclusion !== null);
  const problems: Problem[] = [];
  for (const run of workflows) {
    await rerunWorkflow(api, run).catch((error: unknown) => {
      if (!isRefusal(error)) throw error;
      problems.push({
        cause: `GitHub won't run ${quoted(run.name)} again: ${reasonOf(error)}.`,
        remedy: "Push a commit to start it afresh.",
      });
    });
  }

  const foreign = failed.filter((check) => check.external && !check.external.workflowRun);
  if (foreign.length > 0) {
    problems.push({
      cause: `Slipway can't start ${listed(foreign.map(({ name }) => quoted(name)))}, which another CI reports.`,
      remedy: "Run it again from that CI's own page.",
    });
  }
  return { problems, workflows: workflows.length, unfinished: holders.filter((run) => !workflows.includes(run)) };
}

/** `repeated`: an earlier try may already have restarted everything, so finding nothing failed is no fault. */
export async function retestPull(
  step: Step,
  surroundings: Surroundings,
  { requiredOnly, vouch }: { requiredOnly: boolean; vouch: Vouch },
  repeated: boolean,
): Promise<"changed" | undefined> {
  const checks = (await gatherJudgedChecks(step, surroundings)).filter(({ counts }) => counts || !requiredOnly);
  const failed = checks.filter(({ state }) => state === "failed");
  // As in Prow, it also starts what has no result yet, such as a draft's jobs.
  const waiting = checks.filter(({ state, run }) => state === "pending" && run?.heldBack);
  const own = [...failed, ...waiting].filter(({ run }) => run).map(({ name }) => name);
  step.record.requests = withAsked(requestsOf(step), definitionsOf(step, surroundings), own, vouch);

  const { problems, workflows, unfinished } = await restart(step, failed);
  if (unfinished.length > 0 && !repeated) {
    problems.push({
      cause: `GitHub can't run ${listed(unfinished.map(({ name }) => quoted(name)))} again while it is still going.`,
      remedy: "Comment `/retest` once it has ended.",
    });
  }
  if (failed.length + waiting.length === 0 && !repeated) {
    const stuck = unique(checks.flatMap(({ run, problem }) => (run ? [] : (problem ?? []))));
    problems.push(
      {
        cause: `Nothing ${requiredOnly ? "required " : ""}has failed on this head.`,
        remedy: stuck.length > 0 ? "Nothing was started." : "To run a passing check again, use its Re-run button.",
      },
      ...stuck,
    );
  }
  if (problems.length > 0) throw new ProblemError(...problems);
  return workflows > 0 ? "changed" : undefined;
}
