// The web pages' paths. Comments and checks link to them, so they must never change.

import type { RepoRef } from "../lib/pull-ref.ts";
import type { Settings } from "./settings.ts";

type Named = Pick<RepoRef, "owner" | "repo">;
type Numbered = Named & { number: number };

export const HOME_PATH = "/";
export const MINE_PATH = "/mine";
export const SIGN_IN_PATH = "/sign-in";
export const SIGN_IN_CALLBACK_PATH = "/sign-in/callback";
export const SIGN_OUT_PATH = "/sign-out";
export const ADMIN_PATH = "/admin/queues";

export const repoPath = ({ owner, repo }: Named): string =>
  `/repos/${encodeURIComponent(owner)}/${encodeURIComponent(repo)}`;
export const sectionPath = (
  repo: Named,
  section: "queue" | "staging" | "schedules" | "tags" | "flakes" | "commands" | "shadow",
): string => `${repoPath(repo)}/${section}`;
export const pullPath = (pull: Numbered): string => `${repoPath(pull)}/pulls/${pull.number}`;
export const schedulePath = (repo: Named, id: string): string => `${sectionPath(repo, "schedules")}/${id}`;
/** The number is 0 for a run that belongs to no pull request. */
export const runPath = (pull: Numbered, runId: string): string =>
  `${repoPath(pull)}/runs/${pull.number}/${encodeURIComponent(runId)}`;

/** Undefined when the server has no public URL, or the page is private and sign-in is off. */
export const pageUrl = (
  { results: { publicUrl }, signIn }: Pick<Settings, "results" | "signIn">,
  path: string,
  isPublic: boolean,
): string | undefined => (publicUrl && (isPublic || signIn) ? publicUrl + path : undefined);

export const kubeconfigPath = (pull: Numbered): string => `${pullPath(pull)}/kubeconfig`;
