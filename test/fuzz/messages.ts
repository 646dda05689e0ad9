// Every kind of comment and check summary, with `text` wherever somebody else chooses the words.
import { approvalSection } from "../../src/features/approval/plan/wording.ts";
import { backportBody, backportsComment, plannedBackports } from "../../src/features/backports/plan/wording.ts";
import { driftComment, failuresComment } from "../../src/features/ci/plan/comments.ts";
import { jiraSection } from "../../src/features/jira/plan/wording.ts";
import { checkSummary, reviewStatus } from "../../src/features/manifest-review/plan/wording.ts";
import {
  conflictProblem,
  failureProblems,
  queueText,
  refusalProblem,
} from "../../src/features/merge-queue/plan/wording.ts";
import { runReport } from "../../src/features/shared/plan/run-reports.ts";
import { stagingComment } from "../../src/features/staging/plan/wording.ts";
import { COMMANDS, CONFIG_SCHEMA } from "../../src/jobs/features.ts";
import { closedStatusComment, statusComment } from "../../src/jobs/pull/plan/reports.ts";
import { helpComment } from "../../src/jobs/thread/plan/help.ts";
import { problemList } from "../../src/lib/text/markdown.ts";
import { repliesComment } from "../../src/policy/replies.ts";

const DEFAULTS = CONFIG_SCHEMA.parse({});
const [sha, by] = ["a".repeat(40), "wes"];

/** Each list has `count` entries. */
export function messages(text, url, count) {
  const many = (item, most = count) => Array.from({ length: Math.min(count, most) }, () => item);
  const texts = many(text);
  const problem = { cause: text, remedy: text, detail: text, link: { label: text, url } };
  const problems = many(problem);
  const pull = { number: 1, author: by, head: sha, baseBranch: text, state: "merged" };
  const config = { ...DEFAULTS, labels: { ...DEFAULTS.labels, require: { [text]: { [text]: text } }, block: texts } };
  const snapshot = { commands: COMMANDS, pull, config, configProblems: [], repoLabels: texts };
  const request = { branch: text, by, key: "1" };
  const definition = {
    kind: "job",
    name: text,
    check: text,
    image: text,
    dir: text,
    env: { A: text },
    commands: texts,
  };
  const tests = { total: count, failedCount: count, failed: many({ name: text, message: text }) };
  const times = { startedAt: "2026-01-01", finishedAt: "2026-01-01" };
  const outcome = { kind: "exited", exitCode: 1, ...times, logTail: text, results: { tests, notes: texts } };
  const changes = { fileCount: count, files: many({ path: text, status: "added" }), diff: texts.join("\n") };
  const [failed, drifted] = [outcome, { ...outcome, changes }].map((outcome) => ({ definition, outcome }));
  const reply = { key: "1", to: by, typed: text, head: sha, problems };
  const place = { file: text, line: 1, object: text, message: text, risk: "high" };
  const grant = { change: "gained", role: text, apiGroup: text, resource: text, verb: text, reason: text };
  const review = {
    rbac: many({ ...place, ...grant, subjects: texts }),
    crds: many({ ...place, severity: "breaking", crd: text, path: text, breaks: text }),
    workloads: many(place),
    remarks: many(place),
    unreadable: many({ file: text, side: "head", reason: text }),
  };
  const queued = { state: "queued", place: 1, companions: [] };
  const staging = (phase, rest) => () => {
    // As many and as long as an inspection keeps.
    const [name, message] = [text.slice(0, 120), text.slice(0, 300)];
    const pods = many({ name, state: name, ready: "1/1", restarts: 0 }, 20);
    const events = many({ at: 1, object: name, reason: name, message }, 10);
    const status = { id: "1", phase, sha, by, namespace: "env", inspection: { by, at: 1, pods, events }, ...rest };
    return stagingComment({ pull, status }).body;
  };
  return {
    status: () => {
      const steady = { problems, toPass: texts };
      const assessment = { blockers: problems, steady, lgtm: { by: [by] }, sections: [reviewStatus(review)] };
      return statusComment(snapshot, assessment).body;
    },
    closed: () => closedStatusComment(pull).body,
    help: () => helpComment(snapshot, { key: "1", by }).body,
    replies: () => repliesComment({ latest: many({ ...reply, problems: [problem] }), earlier: many(reply, 2) }).body,
    approval: () => {
      const need = { source: text, pattern: text, files: texts, approvers: texts, by: [], count: 1 };
      return approvalSection({ needs: many(need), unreadable: many({ file: text }), bystanders: [by] });
    },
    backport: () => backportBody({ number: 1, body: `~~~~~~release-note\n${text}\n~~~~~~` }, request),
    plannedBackports: () => plannedBackports(many({ request, exists: false })),
    backports: () => backportsComment(pull, many({ ...request, outcome: { type: "failed" } })).body,
    drift: () => driftComment(snapshot, many(drifted, 3)).body,
    driftCheck: () => runReport(drifted).summary,
    failedCheck: () => runReport(failed, { log: url }).summary,
    brokenCheck: () => runReport({ definition, outcome: { ...outcome, kind: "broken", problem } }).summary,
    failures: () => {
      const rows = many({ name: text, sha, url, rerun: text, failedTests: many(text, 5) });
      return failuresComment(pull, { rows }, { jobs: {}, tests: {} }).body;
    },
    jira: () => {
      const verdicts = many({ key: "TIDE-1", exists: true, shown: { summary: text, state: text }, problems: [] });
      return jiraSection({ site: "https://ci.test", finding: { verdicts, problems }, stateAfterMerge: text });
    },
    review: () => checkSummary(review),
    queueConflict: () => queueText("`a`", text, { ...queued, conflicts: texts }),
    queueFrozen: () => queueText("`a`", text, { ...queued, freeze: { by, reason: text } }),
    queueLeft: () =>
      problemList([
        ...failureProblems({ branch: text }, sha, { failed: many({ name: text, run: failed }) }, () => url),
        conflictProblem(text, texts),
        refusalProblem("the merge", text),
      ]),
    stagingBuilding: staging("building", { on: texts }),
    stagingUnacknowledged: staging("unacknowledged", { grants: many({ text }) }),
    stagingDeploying: staging("deploying", { missing: many({ image: text, reason: text }) }),
    stagingReady: staging("ready", { links: { [text]: url }, notes: texts, remarks: texts, cannotPause: problems }),
    stagingFailed: staging("failed", { problems }),
    stagingRemoving: staging("removing", { stuckOn: texts }),
    stagingRemoved: staging("removed", { kept: texts }),
  };
}
