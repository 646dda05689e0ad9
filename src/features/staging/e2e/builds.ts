// Which commits a job deploys, and the builds that make their images and manifests.
import { createHash } from "node:crypto";
import { fillPlaceholders, namesCommit } from "../../../config/placeholders.ts";
import { stagingGrantFor } from "../../../config/staging-grant.ts";
import { nearestTags, testedCommit } from "../../../git/job-checkout.ts";
import type { Mirror } from "../../../git/mirror.ts";
import { readCommit } from "../../../git/patch.ts";
import type { RunProgress } from "../../../k8s/runs/job.ts";
import { unique } from "../../../lib/collections.ts";
import { ProblemError } from "../../../lib/problem.ts";
import { quoted, shortSha } from "../../../lib/text/words.ts";
import { isForBranch, type JobCluster } from "../../../policy/runs/definitions.ts";
import { hasPassed, revisionOf, type WantedRun } from "../../../policy/runs/planner.ts";
import { withNeeds } from "../../../policy/runs/pull-runs.ts";
import type { RunOutcome, SetupProgress, TestedTree } from "../../../policy/runs/types.ts";
import { pinImages } from "../../../registry/index.ts";
import type { ClusterRun, SetupStep } from "../../shared/run-clusters.ts";
import type { ReconcileContext } from "../../shared/services.ts";

export type Deploys = NonNullable<JobCluster["deploys"]>;

const IMAGE_POLL_MS = 10_000;

/** The other placeholders were filled when the run was planned. */
export const withSha = <T>(value: T, sha: string): T => fillPlaceholders(value, { sha });

const buildsOf = ({ builds }: Deploys, { context }: WantedRun) =>
  builds
    .filter((each) => isForBranch(each, context.baseBranch))
    .sort((a, b) => withNeeds(builds, [a.check]).length - withNeeds(builds, [b.check]).length);

async function earlierTree(
  mirror: Mirror,
  { sha, context }: WantedRun,
  from = "base",
): Promise<Pick<TestedTree, "title" | "sha">> {
  const isOwnBase = ["push", "tag", "schedule"].includes(context.trigger);
  const base = isOwnBase ? (await readCommit(mirror, sha)).parents[0] : context.baseSha;
  if (base && from === "base") return { title: `the base, ${quoted(shortSha(base))}`, sha: base };
  const tags = from === "latest-tag" ? await nearestTags(mirror, base ?? sha) : await mirror.tags();
  const isRelease = ({ ref }: { ref: string }) => /^refs\/tags\/v?\d/.test(ref);
  const tag =
    from === "latest-tag" ? (tags.find(isRelease) ?? tags[0]) : tags.find(({ ref }) => ref === `refs/tags/${from}`);
  if (tag && from !== "base")
    return { title: `the tag ${quoted(tag.ref.slice("refs/tags/".length))}`, sha: tag.commit };
  throw new ProblemError({
    cause: `There is nothing to upgrade from: ${{ base: "this is the first commit", "latest-tag": "the branch has no tag" }[from] ?? `there is no tag ${quoted(from)}`}.`,
    remedy: "Correct `staging.upgradeFrom`, or use `cluster: deployed`.",
  });
}

export async function treesFor(mirror: Mirror, run: WantedRun, deploys: Deploys): Promise<TestedTree[]> {
  const sha = await testedCommit(mirror, revisionOf(run));
  // Other CI has built the head, and knows nothing of a merge that only Slipway has made.
  const tested = { title: "this commit", sha, imageSha: buildsOf(deploys, run).length > 0 ? sha : run.sha };
  if (!deploys.isUpgrade) return [tested];
  const earlier = await earlierTree(mirror, run, deploys.staging.upgradeFrom);
  return [{ ...earlier, imageSha: earlier.sha }, tested];
}

function failedBuild(outcome: RunOutcome, name: string, { title }: TestedTree): RunOutcome {
  const subject = `The build ${quoted(name)} of ${title}`;
  if (outcome.kind === "broken")
    return {
      ...outcome,
      problem: { ...outcome.problem, cause: `${subject} couldn't finish. ${outcome.problem.cause}` },
    };
  const problem = { cause: `${subject} ended with exit code ${outcome.exitCode}.`, remedy: "The log is that build's." };
  return { kind: "broken", reason: "setup", problem, logTail: outcome.logTail, results: outcome.results };
}

/** Builds one tree, one build at a time in the run's own slot. Its images are pinned at once, since the next may reuse the tags. */
export async function advanceBuilds(
  { settings, ref }: ReconcileContext,
  { run, id }: ClusterRun,
  setup: SetupProgress,
  deploys: Deploys,
  advance: (run: WantedRun, id: string) => Promise<RunProgress>,
): Promise<SetupStep> {
  const tree = setup.trees.find(({ images }) => !images);
  if (!tree)
    return { state: "waiting", setup: { ...setup, step: "claim", builds: [] }, note: "It is built.", requeueInMs: 0 };
  const { images: wanted, artifacts: fromJob, timeout } = deploys.staging;
  const pin = () =>
    pinImages(withSha(wanted, tree.imageSha), settings.registries, stagingGrantFor(settings.grants, ref).registries);
  const built = (changes: Partial<TestedTree>): SetupStep => {
    const trees = setup.trees.map((each) => (each === tree ? { ...tree, ...changes } : each));
    return {
      state: "waiting",
      setup: { ...setup, trees, sinceMs: Date.now() },
      note: "It is being built.",
      requeueInMs: 0,
    };
  };

  const names = Object.values(wanted);
  const isReusable = !tree.isBuilding && !fromJob && names.length > 0 && names.every(namesCommit);
  const existing = isReusable ? await pin() : undefined;
  if (existing?.missing.length === 0) return built({ images: existing.pinned });

  const artifacts: string[] = [];
  let { builds } = setup;
  for (const definition of buildsOf(deploys, run)) {
    const { image, env } = withSha({ image: definition.image, env: definition.env }, tree.imageSha);
    const build: WantedRun = {
      ...definition,
      image,
      env,
      sha: tree.sha,
      atHead: true,
      fingerprint: run.fingerprint,
      attempt: run.attempt,
      context: run.context,
    };
    // The jobs of a matrix share their builds, unless one has been started again.
    const digest = createHash("sha256")
      .update(JSON.stringify([definition, tree.sha]))
      .digest("hex")
      .slice(0, 16);
    const buildId = `${digest}${id.slice(run.fingerprint.length)}`;
    builds = unique([...builds, buildId]);
    const progress = await advance(build, buildId);
    if (progress.state !== "finished") {
      const trees = setup.trees.map((each) => (each === tree ? { ...tree, isBuilding: true } : each));
      return {
        state: "waiting",
        setup: { ...setup, trees, builds },
        note: `${quoted(definition.name)} is building ${tree.title}.`,
      };
    }
    if (!hasPassed(progress.outcome))
      return { state: "ended", outcome: failedBuild(progress.outcome, definition.name, tree) };
    if (definition.group === fromJob && progress.outcome.results) artifacts.push(progress.outcome.results.key);
  }

  const { pinned, missing } = existing && builds === setup.builds ? existing : await pin();
  if (missing.length === 0) return built({ images: pinned, artifacts });
  const isOthers = buildsOf(deploys, run).length === 0;
  if (isOthers && Date.now() - setup.sinceMs < timeout * 1000)
    return {
      state: "waiting",
      setup,
      note: `It waits for ${quoted(missing[0]?.image ?? "")}.`,
      requeueInMs: IMAGE_POLL_MS,
    };
  const findings = missing.map(({ image, reason }) => ({
    cause: `${quoted(image)} can't be deployed, because ${reason}.`,
    remedy: "Have a job with `on: staging` push it. For a private registry, the server's owner must grant credentials.",
  }));
  return {
    state: "failed",
    problem: { cause: `The images of ${tree.title} are missing.`, remedy: "The check names them." },
    findings,
  };
}
