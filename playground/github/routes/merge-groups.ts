import { z } from "zod";
import { ApiError, found } from "../errors.ts";
import { moveRef } from "../git/refs.ts";
import { identityOf } from "../git/store.ts";
import { branchTip, openPulls } from "../model.ts";
import { control, created, input, type RepoCall } from "../route.ts";
import { startOnGroup } from "../runner.ts";
import { simpleCommitView } from "../views/commits.ts";

async function createGroup(call: RepoCall) {
  const { hub, repo } = call;
  const { pull_number } = input(call, z.strictObject({ pull_number: z.int() }));
  const { pull, user } = found(openPulls(repo).find(({ number }) => number === pull_number));
  const base = found(branchTip(repo, pull.baseRef));
  const tree = await repo.git.mergeTree(base, pull.headSha);
  if (!tree) throw new ApiError(409, "The pull request conflicts with its base");
  const message = `Merge pull request #${pull_number} from ${pull.headRepo.owner.login}/${pull.headRef}`;
  const head = await repo.git.commit(await repo.git.writeSigned(tree, [base, pull.headSha], message, identityOf(user)));
  const ref = `refs/heads/gh-readonly-queue/${pull.baseRef}/pr-${pull_number}-${base}`;
  const queue = hub.account("github-merge-queue[bot]");
  await moveRef(hub, repo, { ref, before: repo.refs.get(ref), after: head.sha }, queue);
  const group = {
    head_sha: head.sha,
    head_ref: ref,
    base_sha: base,
    base_ref: `refs/heads/${pull.baseRef}`,
    head_commit: simpleCommitView(head),
  };
  hub.emit(repo, "merge_group", queue, () => ({ action: "checks_requested", merge_group: group }));
  startOnGroup(hub, repo, ref.replace("refs/heads/", ""), head, pull.baseRef);
  return created(group);
}

export const mergeGroupControl = control("POST /repos/{owner}/{repo}/merge-groups", (call) =>
  call.repo.git.exclusively(() => createGroup(call)),
);
