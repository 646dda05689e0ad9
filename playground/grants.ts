import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";

/** The playground's grants file, unless the caller names another. */
export const GRANTS = {
  repositories: {
    "*": {
      staging: {
        clusterKinds: [
          "CustomResourceDefinition",
          "ClusterRole",
          "ClusterRoleBinding",
          "ValidatingWebhookConfiguration",
          "MutatingWebhookConfiguration",
        ],
        podSecurity: "baseline",
        pool: ["main"],
      },
    },
    // What buildah needs, for the sample operator alone.
    "*/greeter*": { capabilities: ["SYS_ADMIN", "SYS_CHROOT"] },
  },
};

/** Gives the file's path. Charts may depend on those in the cluster's `registry`. */
export async function writeGrants(dir: string, registry?: string): Promise<string> {
  const file = join(dir, "grants.yml");
  const charts = registry && { "*/*": { staging: { chartRepositories: [registry] } } };
  await writeFile(file, stringify({ repositories: { ...GRANTS.repositories, ...charts } }));
  return file;
}
