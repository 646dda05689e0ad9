import { loadConfig } from "../config/load.ts";
import { githubUrls } from "../config/settings.ts";
import { collectNotes, type NotesRequest } from "../features/release-notes/collect.ts";
import { nameOf, previousRelease } from "../features/release-notes/plan/previous.ts";
import { notesMarkdown } from "../features/release-notes/plan/wording.ts";
import {
  gitDirOf,
  isShallow,
  type LocalCheckout,
  listTags,
  openCheckout,
  remoteUrl,
  resolveCommit,
} from "../git/checkout.ts";
import { ancestry } from "../git/history.ts";
import { parseTags } from "../git/mirror.ts";
import { blobsOf } from "../git/partial-clone.ts";
import { openWithToken } from "../github/releases.ts";
import { fileReader } from "../github/repository.ts";
import { CONFIG_SCHEMA } from "../jobs/features.ts";
import { messageOf, ProblemError } from "../lib/problem.ts";
import { REPOSITORY } from "../lib/text/patterns.ts";
import { quoted } from "../lib/text/words.ts";
import { EXIT, type notes, type Options } from "./command-line.ts";
import { readReviewSettings, reviewLocally } from "./local-review.ts";

const FROM_GIT_ALONE =
  "There is no GITHUB_TOKEN, so these notes are from git alone. They lack the pull requests' labels, `release-note` blocks and logins, and a rebased pull request is listed by its commits. Headings are guessed from titles and changed files.";

async function repositoryOf(checkout: LocalCheckout, given: string | undefined, webUrl: string) {
  const { hostname } = new URL(webUrl);
  const [, host, path] =
    /^(?:\w+:\/\/)?(?:[^@/]*@)?([^:/]+)(?::\d+\/|[:/])(.+?)(?:\.git)?\/?$/.exec((await remoteUrl(checkout)) ?? "") ??
    [];
  const name = given ?? (host === hostname ? path : undefined) ?? "";
  const [owner = "", repo = ""] = name.split("/");
  if (REPOSITORY.test(name)) return { owner, repo };
  throw new ProblemError({
    cause: given ? `${quoted(given)} is not a repository's name.` : `No remote of this checkout is on ${hostname}.`,
    remedy: "Name it with `--github OWNER/REPO`. For an Enterprise Server, set GHE_HOST.",
  });
}

async function connect(checkout: LocalCheckout, given: string | undefined): Promise<NotesRequest["github"]> {
  const { GITHUB_TOKEN, GH_TOKEN, GHE_HOST, GHE_PROTOCOL } = process.env;
  const token = (GITHUB_TOKEN || GH_TOKEN)?.trim();
  if (!token) return undefined;
  const { webUrl, apiUrl } = githubUrls(GHE_HOST, GHE_PROTOCOL || "https");
  const at = await repositoryOf(checkout, given, webUrl);
  const octokit = await openWithToken(apiUrl, token, at);
  const { config, problems } = await loadConfig(CONFIG_SCHEMA, at, fileReader({ octokit }));
  if (problems.length > 0) throw new ProblemError(...problems);
  return { api: { octokit, at }, config };
}

async function rangeOf(checkout: LocalCheckout, given: Options<typeof notes>) {
  const to = { name: given.to, sha: await resolveCommit(checkout, given.to) };
  if (given.from) return { from: { name: given.from, sha: await resolveCommit(checkout, given.from) }, to };
  const tags = parseTags(await listTags(checkout));
  const own = tags.map(nameOf).find((name) => name === given.to);
  const previous = previousRelease(tags, await ancestry(checkout.root, to.sha), own);
  return { from: previous && { name: nameOf(previous), sha: previous.commit }, to };
}

async function writeNotes(given: Options<typeof notes>): Promise<number> {
  const checkout = await openCheckout(given.repo);
  const { from, to } = await rangeOf(checkout, given);
  if ((await isShallow(checkout)) && !(from && (await ancestry(checkout.root, to.sha)).includes(from.sha)))
    throw new ProblemError({
      cause: "This clone is shallow, and its history stops short of the last release.",
      remedy: "Run `git fetch --unshallow --tags`.",
    });
  if (from && (await ancestry(checkout.root, from.sha)).includes(to.sha))
    throw new ProblemError({
      cause: `${quoted(to.name)} has no commit that ${quoted(from.name)} lacks.`,
      remedy: "Give the earlier release as `--from`, and the later one as `--to`.",
    });

  const [blobs, github] = await Promise.all([gitDirOf(checkout).then(blobsOf), connect(checkout, given.github)]);
  const settings = github?.config.review ?? (await readReviewSettings(blobs, to.sha));
  const review = (base: string, head: string) => reviewLocally(blobs, settings, base, head);
  const found = await collectNotes({ gitDir: blobs.dir, from, to, github, review });
  const lacks = [
    ...(github ? [] : [FROM_GIT_ALONE]),
    ...(from ? [] : ["No earlier version tag was found, so nothing was compared. `--from` names the last release."]),
  ];
  const markdown = notesMarkdown(found);
  console.log(given.json ? JSON.stringify({ ...found, lacks, markdown }) : markdown);
  for (const lack of lacks) console.error(`Warning: ${lack}`);
  return EXIT.ok;
}

export const run = (given: Options<typeof notes>): Promise<number> =>
  writeNotes(given).catch((error: unknown) => {
    if (!(error instanceof Error && ["HttpError", "GraphqlResponseError"].includes(error.name))) throw error;
    throw new ProblemError({
      cause: `GitHub didn't give the pull requests: ${messageOf(error).replace(/\s+/g, " ")}.`,
      remedy: "Check that the token may read the repository, or unset it to work from git alone.",
    });
  });
