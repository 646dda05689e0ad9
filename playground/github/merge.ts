import { ApiError } from "./errors.ts";
import { moveRef, updateRefusal, workflowRefusal } from "./git/refs.ts";
import { identityOf } from "./git/store.ts";
import { type Account, branchTip, openPulls, type Pull } from "./model.ts";
import { announce } from "./posts.ts";
import { closePull, comparePull } from "./pulls.ts";
import { type RepoCall, signedIn } from "./route.ts";
import { commitsRefusal } from "./rules/commits.ts";
import { apiMessage, firstRefusal, guardsFor, isBehind, mergeRefusal } from "./rules/protection.ts";
import { record } from "./timeline.ts";

export interface MergeRequest {
  merge_method: "merge" | "squash" | "rebase";
  sha?: string;
  commit_title?: string;
  commit_message?: string;
}

const METHODS = {
  merge: { setting: "allow_merge_commit", name: "Merge commits" },
  squash: { setting: "allow_squash_merge", name: "Squash merges" },
  rebase: { setting: "allow_rebase_merge", name: "Rebase merges" },
} as const;

const cannot = (message: string) => new ApiError(405, message);

export async function mergePull(call: RepoCall, pr: Pull, request: MergeRequest): Promise<string> {
  const { hub, actor, repo } = call;
  const { pull } = pr;
  const user = signedIn(call);
  const base = branchTip(repo, pull.baseRef);
  if (pr.closedAt || !base) throw cannot("Pull Request is not mergeable");
  if (pull.stack)
    throw new ApiError(
      403,
      "Merging stacked PRs via this endpoint is not supported. Use the asynchronous merge endpoint instead.",
    );
  if (request.sha && request.sha !== pull.headSha)
    throw new ApiError(409, "Head branch was modified. Review and try the merge again.");
  if (pull.draft) throw cannot("Pull Request is still a draft");
  const method = METHODS[request.merge_method];
  if (!repo.settings[method.setting]) throw cannot(`${method.name} are not allowed on this repository.`);
  const tree = await repo.git.mergeTree(base, pull.headSha);
  if (!tree) throw cannot("Pull Request is not mergeable");
  const guards = guardsFor(actor, repo, pull.baseRef, "merge");
  const refusal = await mergeRefusal(pr, guards, request.merge_method);
  if (refusal) throw cannot(apiMessage(refusal));
  if (await isBehind(pr, guards)) throw cannot("Head branch is not up to date with the base branch.");
  const workflow = await workflowRefusal(actor, repo, base, tree);
  if (workflow) throw new ApiError(403, workflow);

  const sha = await (request.merge_method === "rebase"
    ? rebase(pr, base, user)
    : commitMerge(pr, base, tree, user, request));
  const late = await firstRefusal(guards, async (guard) =>
    commitsRefusal(guard, pull.baseRef, await repo.git.range(base, sha)),
  );
  if (late) throw cannot(apiMessage(late));
  await moveRef(hub, repo, { ref: `refs/heads/${pull.baseRef}`, before: base, after: sha }, user, () =>
    closePull(hub, pr, user, sha),
  );
  if (repo.settings.delete_branch_on_merge && pull.headRepo === repo) await deleteHead(call, pr, sha);
  return sha;
}

function commitMerge(
  { repo, pull, ...pr }: Pull,
  base: string,
  tree: string,
  user: Account,
  request: MergeRequest,
): Promise<string> {
  const message = (title: string, body: string) =>
    `${request.commit_title ?? title}\n\n${request.commit_message ?? body}`;
  if (request.merge_method === "squash") {
    const list = pull.commits.map((commit) => `* ${commit.message}`).join("\n\n");
    return repo.git.writeSigned(tree, [base], message(`${pr.title} (#${pr.number})`, list), identityOf(pr.user));
  }
  const title = `Merge pull request #${pr.number} from ${pull.headRepo.owner.login}/${pull.headRef}`;
  return repo.git.writeSigned(tree, [base, pull.headSha], message(title, pr.title), identityOf(user));
}

async function rebase({ repo: { git }, pull }: Pull, base: string, user: Account): Promise<string> {
  const committer = identityOf(user);
  let tip = await git.commit(base);
  for (const commit of await git.range(base, pull.headSha)) {
    if (commit.parents.length > 1) continue;
    // A cherry-pick without a work tree: giving our tree the commit's parent makes that parent the merge base.
    const ours = await git.writeCommit(tip.tree, commit.parents, "Cherry-pick", committer);
    const tree = await git.mergeTree(ours, commit.sha);
    if (!tree) throw cannot("This branch can't be rebased");
    if (tree !== tip.tree)
      tip = await git.commit(await git.writeCommit(tree, [tip.sha], commit.message, commit.author, committer));
  }
  if (tip.sha === base) throw cannot("This branch can't be rebased");
  return tip.sha;
}

/** Pull requests stacked on the merged branch move to its base rather than close with it. */
async function deleteHead(call: RepoCall, { pull }: Pull, baseSha: string): Promise<void> {
  const { hub, actor, repo } = call;
  const update = { ref: `refs/heads/${pull.headRef}`, before: pull.headSha };
  if (await updateRefusal(hub, actor, repo, update)) return;
  for (const stacked of openPulls(repo).filter((pr) => pr.pull.baseRef === pull.headRef)) {
    const changes = { base: { ref: { from: pull.headRef }, sha: { from: stacked.pull.baseSha } } };
    Object.assign(stacked.pull, await comparePull(repo, baseSha, stacked.pull.headSha), { baseRef: pull.baseRef });
    record(stacked, "AutomaticBaseChangeSucceededEvent", signedIn(call), {
      oldBase: pull.headRef,
      newBase: pull.baseRef,
    });
    announce(hub, stacked, "edited", signedIn(call), { changes });
  }
  await moveRef(hub, repo, update, signedIn(call));
}
