// Which repository a run may write to. Nothing here writes to it.
import { createInterface } from "node:readline/promises";
import type { Settings } from "../../../config/settings.ts";
import { isGitHubError } from "../../../github/errors.ts";
import { branchTip } from "../../../github/refs.ts";
import type { RepoApi } from "../../../github/repo.ts";
import { describeRepository } from "../../../github/scratch-calls.ts";
import { findInstallation, type ScratchInstallation } from "../../../github/scratch-client.ts";
import { ProblemError } from "../../../lib/problem.ts";
import { sameName } from "../../../lib/text/patterns.ts";
import { listed, printable, quoted } from "../../../lib/text/words.ts";

export interface Target {
  owner: string;
  repo: string;
}

const NEEDED = ["checks", "contents", "pull_requests"] as const;

const nameOf = ({ owner, repo }: Target) => `${owner}/${repo}`;
const refusal = (cause: string, remedy: string) => new ProblemError({ cause, remedy });

export function readTarget(text: string): Target {
  const [, owner, repo] = /^(\w[\w-]*)\/((?!\.\.?$)[\w.-]+)$/.exec(text) ?? [];
  if (owner && repo) return { owner, repo };
  throw refusal(`--live can't be ${quoted(printable(text))}.`, "Name a scratch repository as OWNER/REPO.");
}

export function assertConfirmed(target: Target, answer: string | undefined): void {
  const name = nameOf(target);
  if (answer === undefined)
    throw refusal(`This writes to ${name}, and there is no terminal to confirm that on.`, `Add \`--confirm ${name}\`.`);
  if (!sameName(answer.trim(), name))
    throw refusal(`The confirmation isn't ${name}, so nothing was written.`, "Repeat the name exactly to go on.");
}

/** Gives what was typed, which is nothing after Ctrl-C or Ctrl-D. */
export async function askForName(target: Target, webUrl: string): Promise<string> {
  console.error(`This tries GitHub's behaviour on ${webUrl}/${nameOf(target)}, as the App, for a few minutes.
It pushes branches of its own, opens four pull requests between them and merges three.
It deletes the branches afterwards, but GitHub keeps closed pull requests for good.
Watchers are notified, and bots and workflows may react, so use a scratch repository.\n`);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
  const typed = terminal.question(`Type ${nameOf(target)} to go on: `).catch(() => "");
  return Promise.race([typed, closed]).finally(() => terminal.close());
}

export async function usableInstallation({ github }: Settings, target: Target): Promise<ScratchInstallation> {
  const name = nameOf(target);
  const installation = await findInstallation(github, target);
  if (!installation)
    throw refusal(
      `The App isn't installed on ${name}, or that doesn't exist.`,
      "Check the name, and install it there.",
    );
  if (installation.isSuspended)
    throw refusal(
      `The App's installation on ${target.owner} is suspended.`,
      "Unsuspend it, or name another repository.",
    );
  const lacking = NEEDED.filter((each) => installation.permissions[each] !== "write").map((each) => `${each}: write`);
  if (lacking.length > 0)
    throw refusal(
      `The App lacks ${listed(lacking)} on ${name}.`,
      "Run `slipway doctor`, which says where to grant that.",
    );
  return installation;
}

/** GitHub finds the installation by a repository's former name, but gives no token for that name. */
export const usableToken = (installation: ScratchInstallation): Promise<string> =>
  installation.mintToken().catch((error: unknown) => {
    if (!isGitHubError(error, 422)) throw error;
    throw refusal("The App has no repository of that name.", "If it was renamed, use the new name.");
  });

export async function usableRepository(api: RepoApi) {
  const name = nameOf(api.at);
  const repository = await describeRepository(api);
  // GitHub redirects a former name, and the repository that it leads to wasn't confirmed.
  if (!sameName(repository.fullName, name))
    throw refusal(`${name} is now ${repository.fullName}.`, "Use that name, if it is the repository that you mean.");
  if (repository.isArchived) throw refusal(`${name} is archived.`, "Unarchive it, or name another repository.");
  const tip = await branchTip(api, repository.defaultBranch).catch((error: unknown) =>
    isGitHubError(error, 409) ? undefined : Promise.reject(error),
  );
  if (!tip)
    throw refusal(`${name} is empty, so the first branch would become its default.`, "Add a commit, such as a README.");
  return repository;
}
