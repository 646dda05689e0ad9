import { z } from "zod";
import { invalid } from "../errors.ts";
import { commitAt } from "../git/refs.ts";
import { branchesOf, type Repo, type Status, timestamp } from "../model.ts";
import { created, input, paged, type RepoCall, repoRoute, signedIn } from "../route.ts";
import { need } from "../rules/access.ts";
import { latestStatuses } from "../rules/checks.ts";
import { userView } from "../views/accounts.ts";
import { statusView } from "../views/checks.ts";
import { commitView } from "../views/commits.ts";
import { repoView } from "../views/repos.ts";
import { branchView } from "./branches.ts";

const READ = need("read", "statuses:read");

const statusSchema = z.object({
  state: z.enum(["error", "failure", "pending", "success"]),
  context: z.string().default("default"),
  description: z.string().max(140, "description is too long (maximum is 140 characters)").nullable().default(null),
  target_url: z.string().nullable().default(null),
});

const withCreator = (repo: Repo, status: Status) => ({
  ...statusView(repo, status),
  creator: userView(status.creator),
});

async function createStatus(call: RepoCall) {
  const { hub, repo } = call;
  const { target_url, ...fields } = input(call, statusSchema);
  const commit = await commitAt(repo, call.param("sha"));
  const { sha } = commit;
  if (repo.statuses.filter((it) => it.sha === sha && it.context === fields.context).length >= 1000)
    throw invalid("Status", "context", "This SHA and context has reached the maximum number of statuses.");
  const status = {
    ...fields,
    id: hub.nextId(),
    sha,
    targetUrl: target_url,
    lag: hub.faults.lag("checks"),
    creator: signedIn(call),
    createdAt: timestamp(),
  };
  repo.statuses.push(status);
  hub.emit(repo, "status", status.creator, () => {
    const { url: _url, node_id: _node, ...shown } = statusView(repo, status);
    const branches = branchesOf(repo, sha).map((branch) => branchView(repo, branch));
    return { ...shown, sha, name: repo.fullName, commit: commitView(hub, repo, commit), branches };
  });
  return created(withCreator(repo, status));
}

export const statusRoutes = [
  repoRoute("POST /statuses/{sha}", need("write", "statuses:write"), createStatus),
  repoRoute("GET /commits/{ref+}/statuses", READ, async (call) => {
    const { sha } = await commitAt(call.repo, call.param("ref"), 404);
    return paged(call, call.repo.statuses.filter((status) => status.sha === sha).reverse(), (status) =>
      withCreator(call.repo, status),
    );
  }),
  repoRoute("GET /commits/{ref+}/status", READ, async (call) => {
    const { repo } = call;
    const { sha } = await commitAt(repo, call.param("ref"), 404);
    const latest = latestStatuses(repo, sha);
    const any = (...states: string[]) => latest.some(({ state }) => states.includes(state));
    return paged(
      call,
      latest,
      (status) => statusView(repo, status),
      (statuses) => ({
        state: any("error", "failure") ? "failure" : any("pending") || latest.length === 0 ? "pending" : "success",
        sha,
        statuses,
        total_count: latest.length,
        repository: repoView(repo),
        commit_url: `${repo.url}/commits/${sha}`,
        url: `${repo.url}/commits/${sha}/status`,
      }),
    );
  }),
];
