import { setTimeout as pause } from "node:timers/promises";
import { deleteRef, refsUnder } from "../../../github/refs.ts";
import { listPullsFrom } from "../../../github/repo.ts";
import { changePull } from "../../../github/scratch-calls.ts";
import { backoffMs } from "../../../lib/outage.ts";
import { messageOf } from "../../../lib/problem.ts";
import type { Lab } from "./lab.ts";

export interface Left {
  /** Still there, or not known to be gone. */
  refs: string[];
  openPulls: number[];
  /** Closed or merged. GitHub deletes no pull request. */
  closedPulls: number[];
}

const ROUNDS = 4;

export const isTidy = ({ refs, openPulls }: Left): boolean => refs.length + openPulls.length === 0;

/** Removes what the run made, also once it was interrupted, and says what is left. Never throws. */
export async function cleanUp(lab: Lab, token: string, giveUp: AbortSignal | undefined): Promise<Left> {
  const { run, made, manners, installation, say } = lab;
  const api = installation.connect(token, { ...manners, signal: giveUp });
  const complaints = new Set<string>();
  const orElse = <T>(request: Promise<T>, fallback: T) =>
    request.catch((error: unknown) => {
      complaints.add(messageOf(error));
      return fallback;
    });
  const numbers = new Set([...made.pulls.values()].filter((number) => number !== undefined));
  const closed = new Set<number>();
  const openPulls = () => [...numbers].filter((number) => !closed.has(number));

  // The list has a pull request whose answer was lost, and the notes have one that is too new for the list.
  async function lookForPulls(): Promise<void> {
    for (const [head, known] of made.pulls) {
      if (known && closed.has(known)) continue;
      for (const { number, state, user } of await orElse(listPullsFrom(api, head), [])) {
        if (user?.login !== api.app.login) continue;
        numbers.add(number);
        if (state === "closed") closed.add(number);
      }
    }
  }
  const listRefs = async () => [
    ...(await refsUnder(api, `refs/heads/${run}/`)),
    ...(await refsUnder(api, `refs/${run}/`)),
  ];

  let refs = [...made.refs];
  await lookForPulls();
  for (let round = 0; round < ROUNDS && refs.length + openPulls().length > 0 && !giveUp?.aborted; round++) {
    if (round > 0) await pause(Math.min(backoffMs(round, 500), manners.patienceMs / ROUNDS));
    for (const number of openPulls()) await orElse(changePull(api, number, { state: "closed" }), undefined);
    for (const ref of refs) await orElse(deleteRef(api, ref), undefined);
    refs = await orElse(listRefs(), refs);
    await lookForPulls();
  }
  const left = { refs, openPulls: openPulls(), closedPulls: [...closed].sort((a, b) => a - b) };
  if (!isTidy(left) && !giveUp?.aborted) for (const complaint of complaints) say(`Cleaning up failed: ${complaint}`);
  return left;
}
