// GitHub's own merge queue waits for every required check on its group's commit, and holds up everyone meanwhile.
import { readChecks, showCheck } from "../../github/checks.ts";
import type { CheckReport } from "../../messages/check-report.ts";
import { GATE_CHECK, PART_OF_THE_GATE } from "../../policy/checks.ts";
import type { Step } from "./step.ts";

const NOT_RUN = {
  state: "failure",
  title: "Not run in GitHub's merge queue",
  summary: `Slipway runs jobs on pull requests and in its own merge queue. Require only \`${GATE_CHECK}\`, which covers the pull request's jobs, or use \`merge.queue\`.`,
} as const;

export async function publishMergeGroup({ api, pull, record }: Step, reports: CheckReport[], required: string[]) {
  if (!record.mergeGroup) return;
  const group = { number: pull.number, head: record.mergeGroup };
  const { own } = await readChecks(api, group.head);
  for (const name of new Set([...required.filter((each) => each.startsWith("slipway/")), GATE_CHECK])) {
    const { state, title, summary } =
      (PART_OF_THE_GATE.includes(name) && reports.find((each) => each.name === name)) || NOT_RUN;
    const ended = state === "queued" || state === "in_progress" ? "failure" : state;
    await showCheck(api, group, own, { name, title, summary, state: ended });
  }
}
