// Probot handlers: parse the event and its slash commands, enqueue, return. None of them calls GitHub.
import type { Context, Probot } from "probot";
import { isPushCheck } from "../features/ci/pushes/checks.ts";
import { inlinePostFrom, postFrom, reviewedCommit } from "../github/thread.ts";
import { COMMANDS } from "../jobs/features.ts";
import type { RepoRef } from "../lib/pull-ref.ts";
import { messageFrom, type Post } from "../policy/commands/message.ts";
import { secondsOf } from "../policy/facts.ts";
import { hasCommands, type InboxEvent } from "../store/pull-record.ts";
import type { PushInboxEvent } from "../store/pushes.ts";
import type { WebhookEvent } from "../store/queues.ts";

type Enqueue = (delivery: string, event: WebhookEvent) => Promise<void>;

interface InRepository {
  installation?: { id: number };
  repository: { id: number; full_name: string };
  sender?: { login: string } | null;
}

function repoRef(installationId: number, { id, full_name }: InRepository["repository"]): RepoRef {
  const [owner = "", repo = ""] = full_name.split("/");
  return { installationId, repoId: id, owner, repo };
}

const ACTIVITY: InboxEvent[] = [{ type: "activity" }];

/** A post without commands is recorded too, so that a later edit is recognised as an edit. */
const messageEvents = (post: Post): InboxEvent[] => [{ type: "message", message: messageFrom(post, COMMANDS) }];

function pullRequestEvents(payload: Context<"pull_request">["payload"]): InboxEvent[] {
  const { pull_request: pull } = payload;
  const at = secondsOf(pull.updated_at);
  switch (payload.action) {
    case "opened": {
      const post = postFrom("description", pull, pull.created_at, pull.head.sha);
      return [{ type: "opened", description: messageFrom(post, COMMANDS) }];
    }
    case "synchronize":
      return [{ type: "pushed", sightings: [payload.before, payload.after].map((sha) => ({ sha, at })) }];
    case "closed":
      return [{ type: "closed", at: pull.closed_at ? secondsOf(pull.closed_at) : at }];
    case "edited":
      return payload.changes.base ? [{ type: "retargeted", to: pull.base.ref, at }] : ACTIVITY;
    default:
      return ACTIVITY;
  }
}

const reviewEvents = ({ action, review }: Context<"pull_request_review">["payload"]): InboxEvent[] =>
  action === "submitted" && review.submitted_at
    ? messageEvents(postFrom("review", review, review.submitted_at, reviewedCommit(review)))
    : ACTIVITY;

export function registerHandlers(probot: Probot, appId: number, enqueue: Enqueue): void {
  /** A webhook that isn't the App's names no installation, and is ignored. */
  const inRepo = async (id: string, payload: InRepository, eventFor: (repo: RepoRef) => WebhookEvent) => {
    if (payload.installation) await enqueue(id, eventFor(repoRef(payload.installation.id, payload.repository)));
  };
  const onPull = (id: string, payload: InRepository, number: number, notes: InboxEvent[], echoable = true) =>
    inRepo(id, payload, (repo) => ({
      type: "pull",
      repo,
      number,
      notes,
      sender: payload.sender?.login ?? "",
      echoable,
    }));
  const onIssue = (id: string, payload: InRepository, number: number, notes: InboxEvent[]) =>
    inRepo(id, payload, (repo) => ({ type: "issue", repo, number, notes }));
  const onCommit = (
    id: string,
    payload: InRepository,
    sha: string,
    notes: InboxEvent[] = [],
    forPushes?: PushInboxEvent,
  ) => inRepo(id, payload, (repo) => ({ type: "commit", repo, sha, notes, forPushes }));

  probot.on("pull_request", ({ id, payload }) => {
    // Slipway's own merge retargets the pull requests stacked on the merged one, so `edited` is no mere echo.
    const movesOn = ["opened", "synchronize", "closed", "reopened", "edited"].includes(payload.action);
    return onPull(id, payload, payload.pull_request.number, pullRequestEvents(payload), !movesOn);
  });
  probot.on("issue_comment.created", async ({ id, payload }) => {
    const post = postFrom("comment", payload.comment, payload.comment.created_at);
    if (payload.issue.pull_request) await onPull(id, payload, payload.issue.number, messageEvents(post));
    else {
      const commands = messageEvents(post).filter(hasCommands);
      if (commands.length > 0) await onIssue(id, payload, payload.issue.number, commands);
    }
  });
  probot.on("issues.opened", ({ id, payload }) => {
    const description = postFrom("description", payload.issue, payload.issue.created_at);
    return onIssue(id, payload, payload.issue.number, messageEvents(description).filter(hasCommands));
  });
  // For `labels.needs`.
  probot.on(["issues.reopened", "issues.labeled", "issues.unlabeled"], async ({ id, payload }) => {
    if (payload.issue.state === "open") await onIssue(id, payload, payload.issue.number, []);
  });
  probot.on("pull_request_review", ({ id, payload }) =>
    onPull(id, payload, payload.pull_request.number, reviewEvents(payload)),
  );
  probot.on("pull_request_review_comment.created", ({ id, payload }) =>
    onPull(id, payload, payload.pull_request.number, messageEvents(inlinePostFrom(payload.comment))),
  );

  // GitHub offers the Re-run buttons only to people with write access.
  const rerun = (id: string, sha: string, check?: string): InboxEvent[] => [
    { type: "rerun", key: `rerun-${id}`, sha, check },
  ];
  probot.on("check_run", async ({ id, payload }) => {
    const { app, head_sha: sha, name, external_id: externalId } = payload.check_run;
    if (app?.id !== appId) return onCommit(id, payload, sha);
    if (payload.action !== "rerequested") return;
    if (isPushCheck(externalId)) await onCommit(id, payload, sha, [], { type: "rerun", key: id, sha, externalId });
    else await onCommit(id, payload, sha, rerun(id, sha, name));
  });
  probot.on("check_suite.rerequested", async ({ id, payload }) => {
    const { app, head_sha: sha } = payload.check_suite;
    if (app.id === appId) await onCommit(id, payload, sha, rerun(id, sha), { type: "rerun", key: id, sha });
  });
  // A workflow ends a moment after its last job does.
  probot.on("check_suite.completed", async ({ id, payload }) => {
    if (payload.check_suite.app.id !== appId) await onCommit(id, payload, payload.check_suite.head_sha);
  });
  // A workflow run that awaits approval, or whose file is invalid, has no check run to report it.
  probot.on(["workflow_run.requested", "workflow_run.completed"], ({ id, payload }) =>
    onCommit(id, payload, payload.workflow_run.head_sha),
  );
  probot.on("status", ({ id, payload }) => onCommit(id, payload, payload.sha));

  probot.on("merge_group.checks_requested", async ({ id, payload }) => {
    const { head_ref: ref, head_sha: sha } = payload.merge_group;
    // Only the branch's name identifies the group's pull request.
    const number = Number(/\/pr-(\d+)-[0-9a-f]+$/.exec(ref)?.[1]);
    const { repository } = payload;
    if (number && repository)
      await onPull(id, { ...payload, repository }, number, [{ type: "merge-group", sha }], false);
  });

  probot.on("push", async ({ id, payload }) => {
    const [, kind, branch] = /^refs\/(heads|tags)\/(.+)/.exec(payload.ref) ?? [];
    const isDefault = branch === payload.repository.default_branch;
    if (!branch) return;
    const forPushes: PushInboxEvent = {
      type: "pushed",
      key: id,
      branch,
      before: payload.before,
      after: payload.after,
      byBot: payload.sender?.type === "Bot",
    };
    await inRepo(id, payload, (repo) =>
      kind === "tags"
        ? { type: "tag", repo, forPushes: { ...forPushes, isTag: true } }
        : { type: "branch", repo, branch, isDefault, forPushes },
    );
  });

  registerInstallationHandlers(probot, enqueue);
}

function registerInstallationHandlers(probot: Probot, enqueue: Enqueue): void {
  probot.on(["installation.created", "installation_repositories.added"], ({ id, payload }) => {
    const { id: installationId, account } = payload.installation;
    const owner = account && "login" in account ? account.login : "";
    // A new installation's own list of repositories is cut short when there are many.
    const repos =
      payload.action === "added" ? payload.repositories_added.map((repo) => repoRef(installationId, repo)) : "all";
    return enqueue(id, { type: "installed", installationId, owner, repos });
  });
  probot.on(["installation.deleted", "installation_repositories.removed"], ({ id, payload }) => {
    const removed = payload.action === "removed" ? payload.repositories_removed : (payload.repositories ?? []);
    const repos = removed.flatMap(({ id: repoId, full_name }) =>
      repoId && full_name ? [repoRef(payload.installation.id, { id: repoId, full_name })] : [],
    );
    return enqueue(id, { type: "uninstalled", repos });
  });
  probot.on(["member", "membership", "organization", "team"], async ({ id, name, payload }) => {
    const repoId = name === "member" && "repository" in payload ? payload.repository?.id : undefined;
    if (payload.installation) await enqueue(id, { type: "access", installationId: payload.installation.id, repoId });
  });
  probot.on(["installation.suspend", "installation.unsuspend"], ({ id, payload }) =>
    enqueue(id, { type: "changed", installationId: payload.installation.id }),
  );
  probot.on(
    [
      "repository.renamed",
      "repository.transferred",
      "repository.archived",
      "repository.unarchived",
      "repository.deleted",
    ],
    async ({ id, payload: { installation, repository } }) => {
      if (installation) await enqueue(id, { type: "changed", installationId: installation.id, repoId: repository.id });
    },
  );
}
