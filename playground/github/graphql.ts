import { readFile } from "node:fs/promises";
import type { GraphQLFieldResolver, GraphQLSchema } from "graphql";
import { z } from "zod";
import { ApiError, unsupported } from "./errors.ts";
import type { PostNode } from "./hub.ts";
import { branchTip, isPull, nodeId, type Pull, type Reaction, type Repo, type ReviewComment } from "./model.ts";
import { announce, READ_ISSUES, react, writeIssues } from "./posts.ts";
import { type Call, input, isHidden, ok, route, signedIn } from "./route.ts";
import { canSee, demand, type Need, need } from "./rules/access.ts";
import { guardsOn } from "./rules/protection.ts";
import { reviewDecision, threadsOf } from "./rules/reviews.ts";
import { actorObject, connection, type Slice, timelineItems } from "./timeline.ts";

const CONTENTS: Record<string, string> = {
  THUMBS_UP: "+1",
  THUMBS_DOWN: "-1",
  LAUGH: "laugh",
  HOORAY: "hooray",
  CONFUSED: "confused",
  HEART: "heart",
  ROCKET: "rocket",
  EYES: "eyes",
};
const ERROR_TYPES: Record<number, string> = { 403: "FORBIDDEN", 404: "NOT_FOUND", 422: "UNPROCESSABLE" };

let schema: Promise<GraphQLSchema> | undefined;

async function loadSchema(): Promise<GraphQLSchema> {
  const { buildSchema } = await import("graphql");
  // Importing the package would parse the same schema twice more.
  const file = new URL("../../node_modules/@octokit/graphql-schema/schema.graphql", import.meta.url);
  return buildSchema(await readFile(file, "utf8"), { assumeValid: true, noLocation: true });
}

function lookUp(call: Call, id: string, needed: Need): PostNode {
  const { hub, actor } = call;
  const node = hub.nodes.get(id);
  if (!node || !canSee(actor, node.issue.repo) || isHidden(call, node.issue))
    throw new ApiError(404, `Could not resolve to a node with the global id of '${id}'`);
  demand(actor, node.issue.repo, needed);
  return node;
}

const reactionObject = ({ id, user, content, createdAt }: Reaction) => ({
  id: nodeId("REA", id),
  databaseId: id,
  content: Object.keys(CONTENTS).find((name) => CONTENTS[name] === content),
  user: { login: user.login },
  createdAt,
});

/** `refUpdateRule` shows classic protection only, never a ruleset. */
function refObject(repo: Repo, name: string) {
  const oid = branchTip(repo, name);
  const guard = repo.protections.get(name);
  const rule = guard && {
    pattern: name,
    allowsDeletions: guard.allowDeletion,
    allowsForcePushes: guard.allowForce,
    requiredApprovingReviewCount: guard.reviews?.count ?? null,
    requiredStatusCheckContexts: guard.checks?.required.map(({ context }) => context) ?? [],
    requiresCodeOwnerReviews: guard.reviews?.codeOwners ?? false,
    requiresConversationResolution: guard.threads,
    requiresLinearHistory: guard.linear,
    requiresSignatures: guard.signatures,
  };
  return oid ? { name, target: { __typename: "Commit", oid }, refUpdateRule: rule ?? null } : null;
}

const threadObject = ({ id, resolved = false }: ReviewComment) => ({ id: nodeId("PRRT", id), isResolved: resolved });

const pullFields = (pr: Pull) => ({
  headRefOid: pr.pull.headSha,
  headRefName: pr.pull.headRef,
  baseRefName: pr.pull.baseRef,
  baseRef: () => refObject(pr.repo, pr.pull.baseRef),
  reviewDecision: () => reviewDecision(pr, guardsOn(pr.repo, pr.pull.baseRef)),
  reviewThreads: (slice: Slice) => connection(threadsOf(pr).map(threadObject), slice),
  timelineItems: (args: Parameters<typeof timelineItems>[1]) => timelineItems(pr, args),
});

function nodeObject(call: Call, id: string) {
  const { type, issue, post } = lookUp(call, id, READ_ISSUES);
  const reactionsOf = (name?: string) => post.reactions.filter(({ content }) => !name || content === CONTENTS[name]);
  const viewerHasReacted = (name?: string) => reactionsOf(name).some(({ user }) => user === call.actor.user);
  return {
    __typename: type,
    id,
    body: post.body ?? "",
    author: actorObject(post.user),
    createdAt: post.createdAt,
    updatedAt: post.updatedAt,
    lastEditedAt: post.lastEditedAt,
    number: issue.number,
    isDraft: issue.pull?.draft,
    ...(type === "PullRequest" && isPull(issue) && pullFields(issue)),
    reactions: ({ content, first, last }: { content?: string; first?: number; last?: number }) => ({
      totalCount: reactionsOf(content).length,
      viewerHasReacted: viewerHasReacted(content),
      nodes: reactionsOf(content)
        .slice(last ? -last : 0, first)
        .map(reactionObject),
    }),
    reactionGroups: Object.keys(CONTENTS).map((content) => ({
      content,
      viewerHasReacted: viewerHasReacted(content),
      reactors: { totalCount: reactionsOf(content).length },
    })),
  };
}

type Mutation<T> = { input: T & { clientMutationId?: string } };

const setDraft =
  (call: Call, draft: boolean) =>
  ({ input }: Mutation<{ pullRequestId: string }>) => {
    const { type, issue } = lookUp(call, input.pullRequestId, need("read", "pull_requests:write"));
    if (type !== "PullRequest" || !isPull(issue) || issue.closedAt) throw new ApiError(422, "Not an open pull request");
    if (issue.user !== call.actor.user) demand(call.actor, issue.repo, need("write", "pull_requests:write"));
    if (issue.pull.draft !== draft) {
      issue.pull.draft = draft;
      announce(call.hub, issue, draft ? "converted_to_draft" : "ready_for_review", signedIn(call));
    }
    return { clientMutationId: input.clientMutationId, pullRequest: nodeObject(call, input.pullRequestId) };
  };

const setResolved =
  (call: Call, resolved: boolean) =>
  ({ input }: Mutation<{ threadId: string }>) => {
    const { issue, post } = lookUp(
      call,
      input.threadId.replace(/^PRRT_/, "PRRC_"),
      need("read", "pull_requests:write"),
    );
    const thread = isPull(issue) ? threadsOf(issue).find((first) => first === post) : undefined;
    if (!thread) throw new ApiError(422, "Not a review thread");
    if (issue.user !== call.actor.user) demand(call.actor, issue.repo, need("write", "contents:write"));
    thread.resolved = resolved;
    return { clientMutationId: input.clientMutationId, thread: threadObject(thread) };
  };

function repositoryObject(call: Call, owner: string, name: string) {
  const repo = call.hub.repo(owner, name);
  if (!repo || !canSee(call.actor, repo))
    throw new ApiError(404, `Could not resolve to a Repository with the name '${owner}/${name}'.`);
  return {
    ref({ qualifiedName }: { qualifiedName: string }) {
      demand(call.actor, repo, need("read", "contents:read"));
      return refObject(repo, qualifiedName.replace(/^refs\/heads\//, ""));
    },
    pullRequest({ number }: { number: number }) {
      const issue = repo.issues[number - 1];
      if (!issue?.pull) throw new ApiError(404, `Could not resolve to a PullRequest with the number of ${number}.`);
      return nodeObject(call, nodeId("PR", issue.id));
    },
  };
}

const rootObject = (call: Call) => ({
  repository: ({ owner, name }: { owner: string; name: string }) => repositoryObject(call, owner, name),
  resolveReviewThread: setResolved(call, true),
  unresolveReviewThread: setResolved(call, false),
  node: ({ id }: { id: string }) => nodeObject(call, id),
  nodes({ ids }: { ids: string[] }) {
    if (ids.length > 100)
      throw new ApiError(422, `You may not provide more than 100 node ids; you provided ${ids.length}.`);
    // A promise each, so that an unknown id costs only its own entry.
    return ids.map(async (id) => nodeObject(call, id));
  },
  addReaction({ input }: Mutation<{ subjectId: string; content: string }>) {
    const { post } = lookUp(call, input.subjectId, writeIssues("read"));
    const { reaction } = react(call.hub, post, signedIn(call), CONTENTS[input.content] ?? input.content);
    return {
      clientMutationId: input.clientMutationId,
      reaction: reactionObject(reaction),
      subject: nodeObject(call, input.subjectId),
    };
  },
  markPullRequestReadyForReview: setDraft(call, false),
  convertPullRequestToDraft: setDraft(call, true),
});

const fieldResolver: GraphQLFieldResolver<Record<string, unknown>, unknown> = (source, args, _context, info) => {
  if (!(info.fieldName in source)) throw unsupported(`the GraphQL field ${info.parentType.name}.${info.fieldName}`);
  const value = source[info.fieldName];
  return typeof value === "function" ? value(args) : value;
};

export const graphqlRoute = route("POST /graphql", async (call) => {
  signedIn(call);
  const request = input(
    call,
    z.object({
      query: z.string(),
      variables: z.record(z.string(), z.unknown()).nullish(),
      operationName: z.string().nullish(),
    }),
  );
  schema ??= loadSchema();
  const { graphql } = await import("graphql");
  const { data, errors } = await graphql({
    schema: await schema,
    source: request.query,
    variableValues: request.variables,
    operationName: request.operationName,
    rootValue: rootObject(call),
    fieldResolver,
  });
  const shown = errors?.map((error) => {
    const type = error.originalError instanceof ApiError ? ERROR_TYPES[error.originalError.status] : undefined;
    if (!type) call.hub.violations.push(`GraphQL: ${error.message}`);
    return { type, ...error.toJSON() };
  });
  return ok({ data, errors: shown });
});
