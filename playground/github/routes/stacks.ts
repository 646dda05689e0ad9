import { z } from "zod";
import { found, invalid } from "../errors.ts";
import { isPull, nodeId, type Repo, type Stack, timestamp } from "../model.ts";
import { created, input, noContent, ok, paged, type RepoCall, repoRoute, wanted } from "../route.ts";
import { need } from "../rules/access.ts";
import { simplePullView } from "../views/pulls.ts";
import { READ_PULLS } from "./pulls.ts";

const WRITE = need("write", "pull_requests:write");

const stacksOf = (repo: Repo): Stack[] => [...new Set(repo.issues.flatMap(({ pull }) => pull?.stack ?? []))];
const stackOf = ({ repo, param }: RepoCall): Stack =>
  found(stacksOf(repo).find(({ number }) => number === Number(param("stack_number"))));

const stackView = (repo: Repo, { id, number, baseRef, createdAt, pulls }: Stack) => ({
  id,
  number,
  node_id: nodeId("PRS", id),
  url: `${repo.url}/stacks/${number}`,
  base: { ref: baseRef },
  open: pulls.some(({ closedAt }) => !closedAt),
  created_at: createdAt,
  pull_requests: pulls.map(simplePullView),
});

function createStack(call: RepoCall) {
  const { hub, repo } = call;
  const numbers = input(call, z.object({ pull_requests: z.array(z.int()).min(2) })).pull_requests;
  const pulls = numbers.map((number) => found(repo.issues.filter(isPull).find((pr) => pr.number === number)));
  const fits = pulls.every(
    ({ pull, closedAt }, index) =>
      !closedAt &&
      !pull.stack &&
      pull.headRepo === repo &&
      (index === 0 || pull.baseRef === pulls[index - 1]?.pull.headRef),
  );
  if (!fits) throw invalid("Stack", "pull_requests", "Each must be open, unstacked and based on the one before it");
  const { baseRef, baseSha } = found(pulls[0]).pull;
  const id = hub.nextId();
  const stack = { id, number: id, baseRef, baseSha, pulls, createdAt: timestamp() };
  for (const { pull } of pulls) pull.stack = stack;
  return created(stackView(repo, stack));
}

export const stackRoutes = [
  repoRoute("POST /stacks", WRITE, createStack),
  repoRoute("GET /stacks", READ_PULLS, (call) => {
    const stacks = stacksOf(call.repo).filter(({ pulls }) =>
      wanted(call, "pull_request", ...pulls.map((pr) => pr.number)),
    );
    return paged(call, stacks, (stack) => stackView(call.repo, stack));
  }),
  repoRoute("GET /stacks/{stack_number}", READ_PULLS, (call) => ok(stackView(call.repo, stackOf(call)))),
  repoRoute("POST /stacks/{stack_number}/unstack", WRITE, (call) => {
    for (const { pull } of stackOf(call).pulls) pull.stack = undefined;
    return noContent;
  }),
];
