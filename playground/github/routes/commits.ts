import { z } from "zod";
import { ApiError, found } from "../errors.ts";
import { commitAt, findCommit, updateRef } from "../git/refs.ts";
import { EMPTY_TREE } from "../git/store.ts";
import { isPull, nodeId, type Repo, sameName } from "../model.ts";
import { created, input, noContent, ok, paged, type RepoCall, repoRoute } from "../route.ts";
import { need, PUSH } from "../rules/access.ts";
import { commitView, escapePath, fileView, gitCommitView, lineCounts } from "../views/commits.ts";
import { simplePullView } from "../views/pulls.ts";

const READ = need("read", "contents:read");

const objectView = (repo: Repo, type: string, sha: string) => ({ type, sha, url: `${repo.url}/git/${type}s/${sha}` });

const refView = async (repo: Repo, ref: string, sha: string) => ({
  ref,
  node_id: nodeId("REF", ref),
  url: `${repo.url}/git/${escapePath(ref)}`,
  object: objectView(repo, ref.startsWith("refs/tags/") ? await repo.git.text(["cat-file", "-t", sha]) : "commit", sha),
});

async function tagView(repo: Repo, sha: string) {
  const raw = /^[\da-f]{40}$/.test(sha) ? await repo.git.text(["cat-file", "tag", sha], { accept: [0, 128] }) : "";
  const [, object = "", type = "", tag, name, email, seconds, message] = found(
    /^object (\w+)\ntype (\w+)\ntag (.+)\ntagger (.*) <(.*)> (\d+) \S+\s*([\s\S]*)/.exec(raw) ?? undefined,
  );
  const date = new Date(Number(seconds) * 1000).toISOString().replace(".000", "");
  const url = `${repo.url}/git/tags/${sha}`;
  return {
    node_id: nodeId("TA", sha),
    sha,
    url,
    tag,
    message,
    tagger: { name, email, date },
    object: objectView(repo, type, object),
  };
}

function allRefs(repo: Repo): Map<string, string> {
  if (repo.refs.size === 0) throw new ApiError(409, "Git Repository is empty.");
  return new Map([
    ...repo.refs,
    ...repo.issues.filter(isPull).map((pr) => [`refs/pull/${pr.number}/head`, pr.pull.headSha] as const),
  ]);
}

function existingRef({ repo, param }: RepoCall) {
  const ref = `refs/${param("ref")}`;
  const before = allRefs(repo).get(ref);
  if (!before) throw new ApiError(422, "Reference does not exist");
  return { ref, before };
}

async function existingObject(repo: Repo, sha: string): Promise<string> {
  if ((await repo.git.findCommit(sha))?.sha !== sha) throw new ApiError(422, "Object does not exist");
  return sha;
}

async function compare(call: RepoCall) {
  const { hub, repo } = call;
  const resolve = async (name = "") => {
    const parts = name.split(":");
    const home =
      parts.length === 1
        ? repo
        : [...hub.repos.values()].find(
            (other) => sameName(other.owner.login, parts[0] ?? "") && other.git.sharesObjectsWith(repo.git),
          );
    return found(await findCommit(found(home), parts.at(-1) ?? ""));
  };
  const names = call.param("basehead").split("...");
  const [base, head] = [await resolve(names[0]), await resolve(names[1])];
  const mergeBase = found(
    await repo.git.mergeBase(base.sha, head.sha),
    `No common ancestor between ${names.join(" and ")}.`,
  );
  const [ahead, behind, files, common] = await Promise.all([
    repo.git.range(base.sha, head.sha),
    repo.git.range(head.sha, base.sha),
    repo.git.diff(mergeBase, head.sha),
    repo.git.commit(mergeBase),
  ]);
  const page = `${repo.htmlUrl}/compare/${base.sha}...${head.sha}`;
  const wrap = (commits: unknown[]) => ({
    url: `${repo.url}/compare/${base.sha}...${head.sha}`,
    html_url: page,
    permalink_url: page,
    diff_url: `${page}.diff`,
    patch_url: `${page}.patch`,
    base_commit: commitView(hub, repo, base),
    merge_base_commit: commitView(hub, repo, common),
    status: ahead.length > 0 ? (behind.length > 0 ? "diverged" : "ahead") : behind.length > 0 ? "behind" : "identical",
    ahead_by: ahead.length,
    behind_by: behind.length,
    total_commits: ahead.length,
    commits,
    files: Number(call.query("page") ?? 1) > 1 ? [] : files.slice(0, 300).map((file) => fileView(repo, head.sha, file)),
  });
  if (call.query("page") || call.query("per_page"))
    return paged(call, ahead, (commit) => commitView(hub, repo, commit), wrap);
  return ok(wrap(ahead.slice(-250).map((commit) => commitView(hub, repo, commit))));
}

export const commitRoutes = [
  repoRoute("GET /git/ref/{ref+}", READ, async ({ repo, param }) => {
    const ref = `refs/${param("ref")}`;
    return ok(await refView(repo, ref, found(allRefs(repo).get(ref))));
  }),
  repoRoute("GET /git/matching-refs/{ref*}", READ, async ({ repo, param }) =>
    ok(
      await Promise.all(
        [...allRefs(repo)]
          .filter(([ref]) => ref.startsWith(`refs/${param("ref")}`))
          .sort()
          .map(([ref, sha]) => refView(repo, ref, sha)),
      ),
    ),
  ),
  repoRoute("GET /git/tags/{tag_sha}", READ, async ({ repo, param }) => ok(await tagView(repo, param("tag_sha")))),
  repoRoute("POST /git/refs", PUSH, async (call) => {
    const { hub, actor, repo } = call;
    const { ref, sha } = input(call, z.object({ ref: z.string().regex(/^refs\/[^\0]+\/[^\0]+$/), sha: z.string() }));
    if (allRefs(repo).has(ref)) throw new ApiError(422, "Reference already exists");
    const { exitCode } = await repo.git.run(["check-ref-format", ref], { accept: [0, 1] });
    if (exitCode !== 0) throw new ApiError(422, `${ref} is not a valid ref name.`);
    await updateRef(hub, actor, repo, { ref, after: await existingObject(repo, sha) });
    return created(await refView(repo, ref, sha));
  }),
  repoRoute("PATCH /git/refs/{ref+}", PUSH, async (call) => {
    const { hub, actor, repo } = call;
    const { sha, force } = input(call, z.object({ sha: z.string(), force: z.boolean().default(false) }));
    const update = { ...existingRef(call), after: await existingObject(repo, sha) };
    if (!force && !(await repo.git.isAncestor(update.before, sha)))
      throw new ApiError(422, "Update is not a fast forward");
    await updateRef(hub, actor, repo, update);
    return ok(await refView(repo, update.ref, sha));
  }),
  repoRoute("DELETE /git/refs/{ref+}", PUSH, async (call) => {
    await updateRef(call.hub, call.actor, call.repo, existingRef(call));
    return noContent;
  }),
  repoRoute("GET /git/commits/{commit_sha}", READ, async ({ repo, param }) =>
    ok(gitCommitView(repo, found(await repo.git.findCommit(param("commit_sha"))))),
  ),
  repoRoute("GET /git/trees/{tree_sha+}", READ, async ({ repo, param, query }) => {
    const name = param("tree_sha");
    const named = (await findCommit(repo, name))?.tree;
    const sha = found(named ?? (/^[\da-f]{40}$/.test(name) ? name : undefined));
    const entries = [...found(await repo.git.tree(sha).catch(() => undefined)).values()];
    const tree = entries
      .filter(({ path }) => query("recursive") || !path.includes("/"))
      .map((entry) => ({
        ...entry,
        size: entry.type === "blob" ? entry.size : undefined,
        url: `${repo.url}/git/${entry.type}s/${entry.sha}`,
      }));
    return ok({ sha, url: `${repo.url}/git/trees/${sha}`, tree, truncated: false });
  }),
  repoRoute("GET /git/blobs/{file_sha}", READ, async ({ repo, param }) => {
    const sha = param("file_sha");
    const bytes = found(/^[\da-f]{40}$/.test(sha) ? await repo.git.blob(sha).catch(() => undefined) : undefined);
    return ok({
      sha,
      node_id: nodeId("B", sha),
      url: `${repo.url}/git/blobs/${sha}`,
      size: bytes.length,
      encoding: "base64",
      content: bytes.toString("base64"),
    });
  }),
  repoRoute("GET /compare/{basehead+}", READ, compare),
  repoRoute("GET /commits", READ, async (call) => {
    const { hub, repo, query } = call;
    if (repo.refs.size === 0) throw new ApiError(409, "Git Repository is empty.");
    const { sha } = await commitAt(repo, query("sha") ?? "HEAD", 404);
    const commits = await repo.git.log([sha, "--", ...[query("path") ?? []].flat()]);
    return paged(call, commits.reverse(), (commit) => commitView(hub, repo, commit));
  }),
  repoRoute("GET /commits/{commit_sha}/pulls", need("read", "pull_requests:read"), async (call) => {
    const { sha } = await commitAt(call.repo, call.param("commit_sha"));
    const pulls = call.repo.issues
      .filter(isPull)
      .filter(
        ({ pull, closedAt }) =>
          (pull.merged || !closedAt) && [pull.merged, ...pull.commits].some((it) => it?.sha === sha),
      );
    return paged(call, pulls, simplePullView);
  }),
  repoRoute("GET /commits/{ref+}", READ, async ({ hub, repo, param }) => {
    const commit = await commitAt(repo, param("ref"));
    const files = await repo.git.diff(commit.parents[0] ?? EMPTY_TREE, commit.sha);
    const lines = lineCounts(files);
    return ok({
      ...commitView(hub, repo, commit),
      stats: { ...lines, total: lines.additions + lines.deletions },
      files: files.slice(0, 300).map((file) => fileView(repo, commit.sha, file)),
    });
  }),
];
