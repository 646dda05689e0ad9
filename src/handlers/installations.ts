import type { Probot } from "probot";
import { type Enqueue, repoRef } from "./shared.ts";

export function registerInstallationHandlers(probot: Probot, enqueue: Enqueue): void {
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
