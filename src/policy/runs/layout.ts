// Where a job finds its checkouts.
import type { Checkouts } from "../../config/job-checkouts.ts";
import { CHECKOUT, GOPATH, type Layout, REPOS } from "./types.ts";

/** Each further checkout, with its folder from the root of the pod's volume for them. */
export const placedRepos = ({ repos = [], gopath }: Checkouts, host: string) =>
  repos.map(({ repo, ref, path }) => ({
    repo,
    ref,
    folder: gopath ? `src/${path ?? `${host}/${repo}`}` : (path ?? repo),
  }));

/** `own` is the job's repository, as `owner/repo`. Undefined for a job with nothing but its checkout. */
export function layoutOf(job: Checkouts, own: string, host: string): Layout | undefined {
  const { gopath, workdir } = job;
  const placed = placedRepos(job, host);
  if (!gopath && !workdir && placed.length === 0) return undefined;
  const root = gopath ? GOPATH : REPOS;
  const ownFolder = gopath ? `src/${gopath === true ? `${host}/${own}` : gopath}` : undefined;
  const start = placed.find(({ repo }) => repo === workdir)?.folder ?? ownFolder;
  return {
    isGopath: Boolean(gopath),
    // A further checkout in the same folder, such as a tag of the same repository, takes its place.
    ownAt: ownFolder && !placed.some(({ folder }) => folder === ownFolder) ? `${root}/${ownFolder}` : undefined,
    start: workdir === "image" ? "." : start ? `${root}/${start}` : CHECKOUT,
  };
}
