// The other repositories that a job asks for. A private one is only for a repository that is granted it.
import { checkoutFor } from "../../../git/job-checkout.ts";
import { isUnknownCommit } from "../../../git/mirror.ts";
import { readRepository } from "../../../github/repository.ts";
import { ProblemError } from "../../../lib/problem.ts";
import { matchesName } from "../../../lib/text/patterns.ts";
import { quoted } from "../../../lib/text/words.ts";
import type { Checkout } from "../../../policy/runs/types.ts";
import type { ReconcileContext } from "../../shared/services.ts";

/** Stands for a pull request in the other repository's mirror, so that none of its own loses its commits. */
const BORROWER = -1;

export async function furtherCheckout(
  { github, mirrors, ref: own }: ReconcileContext,
  { repo: typed, ref }: { repo: string; ref?: string },
  granted: string[],
): Promise<Checkout> {
  const named = (fullName: string) => {
    const [owner = "", repo = ""] = fullName.split("/");
    return { ...own, owner, repo };
  };
  const found = await readRepository(await github.repo(named(typed)));
  // Both names, since GitHub follows a rename, and consent was asked for by the name as typed.
  const isGranted = found && [typed, found.fullName].every((name) => matchesName(granted, name));
  // One message for both, so that nobody learns which private repositories exist.
  if (!found || !(found.isPublic || found.id === own.repoId || isGranted))
    throw new ProblemError({
      cause: `${quoted(typed)} doesn't exist, or is private and not granted to this job.`,
      remedy: `Correct \`repos\`. For a private one, the server's owner adds ${quoted(`repos: [${typed}]`)} to this repository's grant, and the App's installation must include it.`,
    });

  const mirror = mirrors.of({ ...named(found.fullName), repoId: found.id, number: BORROWER });
  const name = ref ?? found.defaultBranch;
  const lack = new ProblemError({
    cause: `${quoted(typed)} has no branch, tag or commit ${quoted(name)}.`,
    remedy: "Correct `repos`.",
  });
  const tip = /^[0-9a-f]{40}$/.test(name) ? { sha: name, isBranch: false } : await mirror.resolve(name);
  if (!tip) throw lack;
  try {
    return await checkoutFor(mirror, { sha: tip.sha, baseBranch: tip.isBranch ? name : undefined });
  } catch (error) {
    throw isUnknownCommit(error) ? lack : error;
  } finally {
    await mirror.release();
  }
}
