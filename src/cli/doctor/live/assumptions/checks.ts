// How a green gate is taken back. The check runs go on a commit that no pull request has, out of a running server's way.
import { readChecks, showCheck } from "../../../../github/checks.ts";
import { attemptForeignRerun, latestCheckIds } from "../../../../github/scratch-calls.ts";
import type { OwnCheck } from "../../../../policy/checks/own-checks.ts";
import { type Assumption, held, notHeld, notSettled } from "../assumption.ts";
import type { Lab } from "../lab.ts";

/** Changes the `earlier` check run, or else makes a new one. */
const show = ({ api, commits }: Lab, name: string, state: "success" | "failure", earlier?: OwnCheck) =>
  showCheck(api, { number: 0, head: commits.all }, earlier ? [earlier] : [], {
    ...{ name, state },
    title: "A trial",
    summary: "`slipway doctor --live` made this to see how GitHub behaves.",
  });

const find = async ({ api, commits }: Lab, id: number) =>
  (await readChecks(api, commits.all)).own.find((check) => check.id === id);

export const CHECKS: Assumption[] = [
  {
    id: "newest-check",
    claim: "Of two check runs with one name, the newer has the higher id, and GitHub lists only it as the latest.",
    matters: "Slipway closes a green gate with a new check run, and judges other CI by the highest id.",
    async settle(lab) {
      const name = "slipway-doctor/twice";
      const [older, newer] = [await show(lab, name, "success"), await show(lab, name, "failure")];
      if (newer <= older) return notHeld("The newer didn't have the higher id.");
      const isAlone = async () => (await latestCheckIds(lab.api, lab.commits.all, name)).join() === String(newer);
      return (await lab.until(isAlone))
        ? held("A failure replaced the success before it.")
        : notHeld(`After ${lab.patience}, the newer still wasn't the only one listed as the latest.`);
    },
  },
  {
    id: "check-retraction",
    claim: "A check run that has passed can be changed to a failure.",
    matters: "Slipway changes a finished check in place when its verdict changes.",
    async settle(lab) {
      const name = "slipway-doctor/changed";
      const id = await show(lab, name, "success");
      await show(lab, name, "failure", await lab.need("list a new check run", () => find(lab, id)));
      return (await lab.until(async () => (await find(lab, id))?.state === "failure"))
        ? held("It was listed as failed.")
        : notHeld(`After ${lab.patience}, it still wasn't listed as failed.`);
    },
  },
  {
    id: "foreign-suite",
    claim: "An App can't ask for another App's check suite to run again.",
    matters: "`/retest` reruns only Slipway's jobs and Actions. Nothing breaks if this doesn't hold.",
    async settle({ api, commits, say }) {
      const result = await attemptForeignRerun(api, commits.all);
      if (!result) return notSettled("No other App made a check suite. Install one that does, and run this again.");
      if ("data" in result) return notHeld("GitHub accepted the request.");
      if (result.status === 403) return held("GitHub answered 403.");
      say(`GitHub said: ${result.reason}`);
      return notSettled(`GitHub answered ${result.status}, which may be because the suite had never run.`);
    },
  },
];
