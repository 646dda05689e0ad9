// What Prow clones for a job, and where its commands start.
import { sameName } from "../../../lib/text/patterns.ts";
import { quoted } from "../../../lib/text/words.ts";
import { type Decoration, type JobType, LeftOut, type ProwJob } from "./prow-jobs.ts";

type Ref = ProwJob["extra_refs"][number];

export const nameOf = ({ org, repo }: Ref): string => `${org}/${repo}`;

/** Nothing in Prow's files tells a tag from a branch. Any other ref becomes a further checkout, which takes either. */
const isBranch = ({ base_ref: ref = "HEAD", base_sha: sha }: Ref): boolean =>
  sha === undefined && /^(HEAD|main|master|release[-/]\D*\d+(\.\d+)?)$/.test(ref);

const refOf = ({ base_ref: ref, base_sha: sha }: Ref): string | undefined =>
  sha ?? (ref === "HEAD" ? undefined : ref?.replace(/^refs\/(heads|tags)\//, ""));

const CREDENTIALS = ["ssh_key_secrets", "oauth_token_secret", "github_app_id"];

function assertIsOnGitHub(uri: string | undefined, repo: string): void {
  const [, host = "", path = ""] = /^(?:\w+:\/\/)?(?:\w+@)?([^:/]+)[:/](.*?)(?:\.git)?\/?$/.exec(uri ?? "") ?? [];
  if (uri && (!host.includes("github") || !sameName(path, repo)))
    throw new LeftOut(`It clones ${quoted(uri)}, and Slipway checks out only from its own GitHub.`);
}

export function checkoutsOf(
  job: ProwJob,
  type: JobType,
  repo: string,
  decoration: Decoration | undefined,
  notes: string[],
) {
  if (!decoration)
    notes.push("It had no pod utilities. It gets a checkout in `/slipway/checkout`, and a `$HOME` of Slipway's.");
  const refs = decoration && !decoration.skip_cloning ? job.extra_refs : undefined;
  if (!refs || (type === "periodic" && refs.length === 0))
    return { keys: { gopath: decoration && true, workdir: "image" }, hasCheckout: false, privateRepos: [] };

  assertIsOnGitHub(job.clone_uri, repo);
  for (const ref of refs) assertIsOnGitHub(ref.clone_uri, nameOf(ref));
  if (refs.some(({ pulls }) => pulls.length > 0))
    throw new LeftOut("It merges pull requests into one of its `extra_refs`.");
  // A periodic has no repository of its own in Prow, so one of its checkouts becomes that.
  const own = type === "periodic" ? refs.find((ref) => sameName(nameOf(ref), repo) && isBranch(ref)) : undefined;
  const further = refs.filter((ref) => ref !== own);
  const start = refs.find(({ workdir }) => workdir) ?? (type === "periodic" ? refs[0] : undefined);
  const repos = further.map((each) => {
    const ref = refOf(each);
    if (each.path_alias) return { repo: nameOf(each), ref, path: each.path_alias };
    return ref ? `${nameOf(each)}@${ref}` : nameOf(each);
  });
  return {
    keys: {
      branches: own && refOf(own),
      gopath: (type === "periodic" ? own?.path_alias : job.path_alias) || true,
      repos,
      workdir: start && start !== own ? nameOf(start) : undefined,
    },
    hasCheckout: true,
    /** Prow clones without a login unless it is given one. */
    privateRepos: CREDENTIALS.some((key) => decoration?.[key]) ? further.map(nameOf) : [],
  };
}
