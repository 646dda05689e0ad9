// The variables that scripts written for Prow expect.
import { createHash } from "node:crypto";
import { type PullRef, pullKey } from "../../../lib/pull-ref.ts";
import type { WantedRun } from "../../../policy/runs/planner.ts";
import type { RunSpec } from "../../../policy/runs/types.ts";

export interface Build {
  /** The pod's id. */
  id: string;
  pull: PullRef;
  webUrl: string;
  nowMs: number;
}

/** Reserved even where they aren't set: a script may take `PULL_NUMBER` to mean a pull request. */
const SET_ELSEWHERE = ["ARTIFACTS", "PULL_NUMBER", "PULL_PULL_SHA", "PULL_HEAD_REF", "PULL_TITLE"];

const JOB_TYPES = {
  "pull-request": "presubmit",
  queue: "batch",
  push: "postsubmit",
  tag: "postsubmit",
  schedule: "periodic",
};

function prowVariables({ name, sha, context }: WantedRun, { id, pull, webUrl, nowMs }: Build): Record<string, string> {
  const { owner, repo, number } = pull;
  const { baseBranch, baseSha, headBranch = "", title = "", pulls = [] } = context;
  const isPull = context.trigger === "pull-request";
  const type = JOB_TYPES[context.trigger];
  const digest = createHash("sha256")
    .update(`${pullKey(pull)} ${id}`)
    .digest("hex");
  // As in Prow, a number that grows with time and fits in 63 bits.
  const buildId = String((BigInt(nowMs) << 20n) + BigInt(`0x${digest.slice(-5)}`));
  const jobId = digest.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");
  const refs = {
    org: owner,
    repo,
    repo_link: `${webUrl}/${owner}/${repo}`,
    base_ref: baseBranch,
    base_sha: baseSha,
    ...(isPull && { pulls: [{ number, sha, title, head_ref: headBranch }] }),
    ...(pulls.length > 0 && { pulls: pulls.map(({ head, ...each }) => ({ ...each, sha: head })) }),
  };
  const checkouts = type === "periodic" ? { extra_refs: [refs] } : { refs };
  const always = {
    CI: "true",
    JOB_NAME: name,
    JOB_TYPE: type,
    JOB_SPEC: JSON.stringify({ type, job: name, buildid: buildId, prowjobid: jobId, ...checkouts }),
    BUILD_ID: buildId,
    BUILD_NUMBER: buildId,
    PROW_JOB_ID: jobId,
  };
  if (type === "periodic") return always;
  return {
    ...always,
    REPO_OWNER: owner,
    REPO_NAME: repo,
    SRC_HOST: new URL(webUrl).host,
    SRC_BASE: `${owner}/${repo}`,
    PULL_BASE_REF: baseBranch,
    PULL_BASE_SHA: baseSha,
    PULL_REFS: [`${baseBranch}:${baseSha}`, ...(refs.pulls ?? []).map((each) => `${each.number}:${each.sha}`)].join(),
    ...(isPull && { PULL_NUMBER: String(number), PULL_PULL_SHA: sha, PULL_HEAD_REF: headBranch, PULL_TITLE: title }),
  };
}

/** Adds Prow's variables. Neither a job's `env` nor its Secrets can override them. */
export function withProwVariables(spec: RunSpec, run: WantedRun, build: Build): RunSpec {
  const variables = prowVariables(run, build);
  const isOwn = ([name]: [string, string]) => !Object.hasOwn(variables, name) && !SET_ELSEWHERE.includes(name);
  const own = (env: Record<string, string>) => Object.fromEntries(Object.entries(env).filter(isOwn));
  return {
    ...spec,
    env: { ...own(spec.env), ...variables },
    secrets: (spec.secrets ?? []).map((secret) => (secret.env ? { ...secret, env: own(secret.env) } : secret)),
  };
}
