/** Names a repository in queued jobs, in stored records and on cluster objects. */
export interface RepoRef {
  installationId: number;
  /** Survives renames and transfers, so keys are made from it. */
  repoId: number;
  owner: string;
  repo: string;
  /** The repository's name before any rename, which its staging namespaces keep. */
  firstName?: string;
  /** The `owner/repo` under which it was in shadow mode before a rename or a transfer. */
  shadowedAs?: string;
}

export interface PullRef extends RepoRef {
  number: number;
}

export const pullKey = ({ repoId, number }: Pick<PullRef, "repoId" | "number">): string => `${repoId}-${number}`;
