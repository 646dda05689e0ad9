// Drafts the GitHub release of each pushed tag that `releaseNotes.draft` names.
import { loadConfig } from "../../config/load.ts";
import type { Config } from "../../config/schema.ts";
import { ancestry } from "../../git/history.ts";
import { draftRelease, hasRelease } from "../../github/releases.ts";
import type { RepoApi } from "../../github/repo.ts";
import { fileReader } from "../../github/repository.ts";
import { matchesRef } from "../../lib/text/patterns.ts";
import type { ReviewReport } from "../../manifests/findings.ts";
import { problemsFrom } from "../shared/retry.ts";
import { isServed, type ReconcileContext } from "../shared/services.ts";
import { collectNotes } from "./collect.ts";
import { isPrerelease, nameOf, previousRelease } from "./plan/previous.ts";
import { notesMarkdown } from "./plan/wording.ts";

/** GitHub takes 125,000 characters. */
const RELEASE_BYTES = 120_000;
/** About half an hour of retries. Then one tag no longer holds up the next. */
const MAX_FAILURES = 15;

type Review = (
  request: { gitDir: string; scratch: string; base: string; head: string } & Pick<
    Config["review"],
    "values" | "ignore"
  >,
) => Promise<ReviewReport>;

export async function reconcileReleases(ctx: ReconcileContext, review: Review): Promise<undefined> {
  const { pushes, ref, lease, log, failures } = ctx;
  for (const tag of await pushes.tagsToRelease(ref)) {
    try {
      if (await isServed(ctx, ref)) {
        await ctx.assertUnmoved();
        const api = await ctx.github.repo(ref, lease);
        const { config, problems } = await loadConfig(ctx.configSchema, ref, fileReader(api));
        // The tags are kept, and the next push to the default branch tries them again.
        if (problems.length > 0)
          return void log.warn({ tag }, "No release is drafted while the configuration is not valid");
        await draft(ctx, { api, config }, review, tag);
      }
    } catch (error) {
      const problems = problemsFrom(error, failures >= MAX_FAILURES, "Run `slipway notes` instead.");
      if (!problems) throw error;
      log.warn({ tag, problems }, "No release was drafted");
    }
    await pushes.forgetTag(lease, ref, tag);
  }
  await ctx.mirrors.of(ref).release();
  return undefined;
}

/** It only ever creates a release, and only where the tag has none, so it can't overwrite anybody's words. */
async function draft(
  { mirrors, ref, log }: ReconcileContext,
  { api, config }: { api: RepoApi; config: Config },
  review: Review,
  name: string,
): Promise<void> {
  if (!matchesRef(config.releaseNotes.draft, name) || (await hasRelease(api, name))) return;
  const mirror = mirrors.of(ref);
  const tags = await mirror.tags();
  const sha = tags.find((tag) => nameOf(tag) === name)?.commit;
  if (!sha) return;

  await mirror.fetch(sha);
  const { dir: gitDir, scratch } = mirror;
  const previous = previousRelease(tags, await ancestry(gitDir, sha), name);
  const notes = await collectNotes({
    ...{ gitDir, to: { name, sha }, github: { api, config } },
    from: previous && { name: nameOf(previous), sha: previous.commit },
    review: (base, head) => review({ ...config.review, gitDir, scratch, base, head }),
  });
  // The review takes a while, in which somebody may have written the release.
  if (await hasRelease(api, name)) return;
  await draftRelease(api, name, notesMarkdown(notes, RELEASE_BYTES), isPrerelease(name));
  log.info({ tag: name, from: notes.from?.name }, "Drafted a release");
}
