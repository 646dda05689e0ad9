import type { Reader } from "../../../features/shared/feature.ts";
import type { ReconcileContext } from "../../../features/shared/services.ts";
import { type CommitChecks, readChecks } from "../../../github/checks.ts";
import { readOpenAtHead, readProposals } from "../../../github/earlier-checks.ts";
import type { PullReading } from "../../../github/pull-query.ts";
import type { RepoApi } from "../../../github/repo.ts";
import type { Proposal } from "../../../policy/checks/other-bases.ts";
import type { Pull } from "../../../policy/facts.ts";

/** Reads each thing once, and nothing that round one's `reading` has. */
export function readerFor(
  ctx: ReconcileContext,
  api: RepoApi,
  pull: Pull,
  reading: PullReading | Promise<PullReading> = {},
): Reader {
  const { ref, log, configSchema, pulls, repos, mergeQueues, flakes } = ctx;
  // A reading of another head says nothing of this one.
  const known = Promise.resolve(reading).then((read): PullReading => (read.pull?.head === pull.head ? read : {}));
  let checks: Promise<CommitChecks> | undefined;
  let atHead: ReturnType<Reader["openAtHead"]> | undefined;
  const proposals = new Map<string, Promise<Proposal[]>>();
  return {
    ...{ api, ref, log, configSchema, pulls, repos, mergeQueues, flakes },
    mirror: ctx.mirrors.of(ref),
    checks: () => (checks ??= known.then((read) => readChecks(api, pull.head, read.checks))),
    openAtHead: () =>
      (atHead ??= known.then(({ open }) =>
        open
          ? { found: open.proposals.filter(({ head }) => head === pull.head), isComplete: open.isComplete }
          : readOpenAtHead(api, pull.head, "recent"),
      )),
    proposals(twins) {
      const asked =
        proposals.get(twins.join()) ?? known.then((read) => readProposals(api, pull, twins, read.fromBranch));
      proposals.set(twins.join(), asked);
      return asked;
    },
  };
}
