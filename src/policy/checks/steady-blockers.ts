// The gate's blockers as GitHub is told them. Every change of wording costs two writes, and GitHub shows each check's
// progress itself, so the words stay the same while checks start and pass.

import { unique } from "../../lib/collections.ts";
import type { Problem } from "../../lib/problem.ts";
import type { JudgedCheck } from "./checks.ts";
import { PART_OF_THE_GATE } from "./own-checks.ts";

const RUNNING: Problem = { cause: "Waiting for its checks to finish.", remedy: "Nothing to do unless one hangs." };

/** `toPass` names every check that counts, whether or not it has passed, wherever `problems` may leave one out. */
export function steadyBlockers(
  blockers: Problem[],
  checks: JudgedCheck[],
  required: string[],
): { problems: Problem[]; toPass: string[] } {
  const counted = checks.filter(({ counts, external }) => counts && !external?.isWholeRun);
  const names = [...counted.map(({ name }) => name), ...required.filter((name) => !PART_OF_THE_GATE.includes(name))];
  const toPass = unique(names).sort();
  const others = blockers.filter(({ justWaits }) => !justWaits);
  if (others.length > 0) return { problems: others, toPass };
  const isAnyRunning = counted.some(({ state, problem }) => state === "pending" && !problem);
  return isAnyRunning && toPass.length > 1 ? { problems: [RUNNING], toPass } : { problems: blockers, toPass: [] };
}
