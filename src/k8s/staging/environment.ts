import { createHash } from "node:crypto";
import type { PullRef } from "../../pull-ref.ts";

export interface Environment {
  pull: PullRef;
  namespace: string;
}

/** On pods and their templates: the deploy attempt that they belong to. A stored format. */
export const DEPLOYMENT_ANNOTATION = "slipway.dev/deployment";

/** On pods and their templates: the commit that they were deployed from. A stored format. */
export const COMMIT_ANNOTATION = "slipway.dev/commit";

/** The container that narrows a pod's view of the cluster. */
export const PROXY_CONTAINER = "slipway-api";

/** On the copies of granted Secrets, whose values are masked. A stored format. */
export const GRANTED = { "slipway.dev/secret": "granted" };

/** Charts make the names of objects from the namespace's or the release's, so this stays well below the limit of 63. */
const MAX_REPOSITORY_CHARS = 20;

/** The environment's earlier namespace is still being deleted. Deploy again in a moment. */
export class NamespaceTerminating extends Error {
  constructor(namespace: string) {
    super(`The namespace ${namespace} is still being deleted.`);
    this.name = "NamespaceTerminating";
  }
}

export function namespaceFor(instance: string, pull: PullRef): string {
  const hash = createHash("sha256").update(`${instance}/${pull.repoId}`).digest("hex").slice(0, 8);
  const words: string[] = (pull.firstName ?? pull.repo).toLowerCase().match(/[a-z\d]+/g) ?? [];
  // Kubernetes and OpenShift keep these prefixes for themselves, and a Service's name can't start with a digit.
  if (/^(kube$|openshift$|\d|$)/.test(words[0] ?? "")) words.unshift("repo");
  return `${words.join("-").slice(0, MAX_REPOSITORY_CHARS).replace(/-$/, "")}-pr-${pull.number}-${hash}`;
}
