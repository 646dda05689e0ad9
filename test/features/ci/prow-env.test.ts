import { expect, it } from "vitest";
import { withProwVariables } from "../../../src/features/ci/plan/prow-env.ts";

const pull = { installationId: 1, repoId: 7, owner: "harbour", repo: "greeter", number: 3 };
const build = { id: "abc-1-0", pull, webUrl: "https://git.example.org", nowMs: Date.UTC(2026, 0) };
const specFor = (context, spec = { env: {} }) =>
  withProwVariables(spec, { name: "unit", sha: "head", context: { baseBranch: "main", ...context } }, build);

it("describes a pull request's job as a presubmit", () => {
  const { env } = specFor({ trigger: "pull-request", baseSha: "base", headBranch: "fix", title: "Fix it" });
  expect(env).toEqual({
    CI: "true",
    JOB_NAME: "unit",
    JOB_TYPE: "presubmit",
    JOB_SPEC: expect.any(String),
    BUILD_ID: expect.stringMatching(/^\d{19}$/),
    BUILD_NUMBER: env.BUILD_ID,
    PROW_JOB_ID: expect.stringMatching(/^\w{8}(-\w{4}){3}-\w{12}$/),
    REPO_OWNER: "harbour",
    REPO_NAME: "greeter",
    SRC_HOST: "git.example.org",
    SRC_BASE: "harbour/greeter",
    PULL_BASE_REF: "main",
    PULL_BASE_SHA: "base",
    PULL_REFS: "main:base,3:head",
    PULL_NUMBER: "3",
    PULL_PULL_SHA: "head",
    PULL_HEAD_REF: "fix",
    PULL_TITLE: "Fix it",
  });
  expect(JSON.parse(env.JOB_SPEC)).toMatchObject({
    type: "presubmit",
    buildid: env.BUILD_ID,
    refs: { org: "harbour", base_sha: "base", pulls: [{ number: 3, sha: "head" }] },
  });
});

it("describes a push's job as a postsubmit, whatever its own variables claim", () => {
  const forged = { JOB_TYPE: "presubmit", PULL_NUMBER: "9", ARTIFACTS: "/", MINE: "kept" };
  const { env, secrets } = specFor(
    { trigger: "push", baseSha: "head" },
    { env: forged, secrets: [{ name: "s", env: forged }] },
  );
  expect(env).toMatchObject({ JOB_TYPE: "postsubmit", PULL_REFS: "main:head", MINE: "kept" });
  expect(Object.keys(env).filter((name) => /^PULL|ARTIFACTS/.test(name))).toEqual([
    "PULL_BASE_REF",
    "PULL_BASE_SHA",
    "PULL_REFS",
  ]);
  expect(secrets).toEqual([{ name: "s", env: { MINE: "kept" } }]);
});

it("describes a tag's job as a postsubmit of the tag", () => {
  const { env } = specFor({ trigger: "tag", baseBranch: "v1.0", baseSha: "head" });
  expect(env).toMatchObject({ JOB_TYPE: "postsubmit", PULL_BASE_REF: "v1.0", PULL_REFS: "v1.0:head" });
});

it("describes a scheduled job as a periodic, which may name a repository itself", () => {
  const { env } = specFor({ trigger: "schedule", baseSha: "head" }, { env: { REPO_NAME: "mine" } });
  expect(Object.keys(env).filter((name) => /^(PULL|REPO|SRC)_/.test(name))).toEqual(["REPO_NAME"]);
  expect(env).toMatchObject({ JOB_TYPE: "periodic", REPO_NAME: "mine" });
  const { refs, extra_refs } = JSON.parse(env.JOB_SPEC);
  expect([refs, extra_refs]).toMatchObject([undefined, [{ repo: "greeter", base_ref: "main" }]]);
});
