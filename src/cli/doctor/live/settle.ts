// One run: prepares the scratch repository, settles each assumption in turn, and cleans up whatever happens.
import { randomBytes } from "node:crypto";
import { tmpdir } from "node:os";
import type { Settings } from "../../../config/settings.ts";
import { Mirrors } from "../../../git/mirror.ts";
import { GitError } from "../../../git/run.ts";
import { isGitHubError, rateLimitDelay } from "../../../github/errors.ts";
import { Pace, type ScratchInstallation } from "../../../github/scratch-client.ts";
import { messageOf, ProblemError } from "../../../lib/problem.ts";
import { withScratchFolder } from "../../../lib/system/scratch.ts";
import { type Assumption, notSettled } from "./assumption.ts";
import { ASSUMPTIONS } from "./assumptions/index.ts";
import { cleanUp, isTidy } from "./clean-up.ts";
import { makeCommits } from "./commits.ts";
import { type Lab, openLab, STORE } from "./lab.ts";
import { describeLeft, hostKind, type Report, type Result, STATUS_WORDS } from "./report.ts";
import { Setback } from "./setback.ts";
import { usableRepository, usableToken } from "./target.ts";

interface Options {
  /** Ends the trials. */
  signal: AbortSignal;
  /** Ends the cleaning up too. */
  giveUp?: AbortSignal;
  say(text: string): void;
  /** How long GitHub may lag behind a write. A rate limit is waited out for twice as long. */
  patienceMs?: number;
  assumptions?: Assumption[];
}

export async function settleAll(
  settings: Settings,
  installation: ScratchInstallation,
  { signal, giveUp, say, patienceMs = 60_000, assumptions = ASSUMPTIONS }: Options,
): Promise<Omit<Report, "version">> {
  const { webUrl, writesPerMinute } = settings.github;
  const manners = { pace: new Pace(writesPerMinute, 2 * patienceMs), patienceMs, signal };
  const token = await usableToken(installation);
  const api = installation.connect(token, manners);
  const repository = await usableRepository(api);
  const run = `slipway-doctor-${randomBytes(6).toString("hex")}`;

  return withScratchFolder(tmpdir(), async (folder) => {
    const mirrors = new Mirrors(folder, webUrl, async () => token, settings.extraCaFile);
    const mirror = mirrors.of({ ...api.at, installationId: installation.id, repoId: repository.id, number: 0 });
    const commits = await makeCommits(mirror.dir, run);
    const lab = openLab({ run, installation, manners, api, repository, mirror, commits, say });
    say(`Working on branches under ${run}/`);
    const outcome = await lab.push(STORE, "all").then(
      () => settleEach(lab, assumptions),
      (error: unknown) => ({ error }),
    );
    say("Cleaning up");
    const left = await cleanUp(lab, token, giveUp);
    if (!("error" in outcome)) return { host: hostKind(webUrl, repository.serverVersion), ...outcome, left };
    if (!isTidy(left)) for (const line of describeLeft(left).split("\n")) say(line);
    if (!(outcome.error instanceof Setback)) throw outcome.error;
    throw new ProblemError({
      cause: `GitHub refused the first push: ${outcome.error.detail}.`,
      remedy: "Name a repository whose rules leave `slipway-doctor-*/*` alone.",
    });
  });
}

async function settleEach(lab: Lab, assumptions: Assumption[]) {
  const results: Result[] = [];
  let complete = true;
  for (const { settle, ...assumption } of assumptions) {
    const isInterrupted = () => lab.manners.signal?.aborted;
    const verdict = await settle(lab).catch((error: unknown) => {
      complete = false;
      if (isInterrupted()) return notSettled("The run was interrupted.");
      const detail = error instanceof Setback ? error.detail : messageOf(error);
      if (detail) lab.say(`${assumption.id} failed: ${detail}`);
      return notSettled(withoutNames(error));
    });
    if (!isInterrupted()) lab.say(`${STATUS_WORDS[verdict.status].toLowerCase().padEnd(13)}${assumption.id}`);
    results.push({ ...assumption, ...verdict });
  }
  return { complete, assumptions: results };
}

/** An error's own message can quote addresses and the repository's rules, so only its kind is reported. */
function withoutNames(error: unknown): string {
  if (error instanceof Setback) return error.message;
  if (rateLimitDelay(error) !== undefined) return "The App was rate limited.";
  if (isGitHubError(error))
    return error.response ? `GitHub answered a request with ${error.status}.` : "GitHub didn't answer.";
  return error instanceof GitError ? "A git command failed." : "A step failed, and its error went to the terminal.";
}
