import { readFile } from "node:fs/promises";
import type { DocumentNode, GraphQLError, GraphQLFieldResolver, GraphQLSchema } from "graphql";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import { ApiError, unsupported } from "../errors.ts";
import { isPull } from "../model.ts";
import { announce, react, writeIssues } from "../posts.ts";
import { type Call, input, ok, route, signedIn } from "../route.ts";
import { demand, need } from "../rules/access.ts";
import { threadsOf } from "../rules/reviews.ts";
import { CONTENTS, lookUp, nodeObject, reactionObject, repositoryObject, threadObject } from "./objects.ts";
import { pointsOf } from "./points.ts";

const ERROR_TYPES: Record<number, string> = { 403: "FORBIDDEN", 404: "NOT_FOUND", 422: "UNPROCESSABLE" };

let schema: Promise<GraphQLSchema> | undefined;

async function loadSchema(): Promise<GraphQLSchema> {
  const { buildSchema } = await import("graphql");
  // Importing the package would parse the same schema twice more.
  const file = new URL("../../../node_modules/@octokit/graphql-schema/schema.graphql", import.meta.url);
  return buildSchema(await readFile(file, "utf8"), { assumeValid: true, noLocation: true });
}

function theSchema(): Promise<GraphQLSchema> {
  schema ??= loadSchema();
  return schema;
}

/** Validating a query takes far longer than answering it. */
const documents = new LRUCache<string, { document?: DocumentNode; mistakes?: readonly GraphQLError[] }>({
  max: 200,
  async fetchMethod(source) {
    const { GraphQLError, parse, validate } = await import("graphql");
    try {
      const document = parse(source);
      const mistakes = validate(await theSchema(), document);
      return mistakes.length > 0 ? { mistakes } : { document };
    } catch (error) {
      if (error instanceof GraphQLError) return { mistakes: [error] };
      throw error;
    }
  },
});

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
  const { execute } = await import("graphql");
  const { document, mistakes } = await documents.forceFetch(request.query);
  const variableValues = request.variables ?? {};
  const refusal = document && call.hub.allowances.spendPoints(call.actor, pointsOf(document, variableValues));
  if (refusal) return ok({ errors: [{ type: "RATE_LIMITED", message: refusal }] });
  const { data, errors } = document
    ? await execute({
        schema: await theSchema(),
        document,
        variableValues,
        operationName: request.operationName,
        rootValue: rootObject(call),
        fieldResolver,
      })
    : { data: undefined, errors: mistakes };
  const shown = errors?.map((error) => {
    const type = error.originalError instanceof ApiError ? ERROR_TYPES[error.originalError.status] : undefined;
    if (!type) call.hub.violations.push(`GraphQL: ${error.message}`);
    return { type, ...error.toJSON() };
  });
  return ok({ data, errors: shown });
});
