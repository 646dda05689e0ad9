/** Posts another CI's status on the pull request's head. */
export async function report(pr, context, state) {
  const { api, ref } = pr.repository;
  await api.repos.createCommitStatus({ ...ref, sha: await pr.head(), context, state });
}
