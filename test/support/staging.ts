// What the staging stories share.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect } from "vitest";
import { stringify } from "yaml";
import { GRANTS } from "../../playground/grants.ts";
import { connectCluster } from "../../src/k8s/cluster.ts";
import { testCluster } from "./cluster.ts";
import { commentSays } from "./says.ts";
import { until } from "./stage.ts";

export const cluster = testCluster && connectCluster("bystander", testCluster.kubeconfig);

const RBAC = "rbac.authorization.k8s.io";
const PATIENCE = { timeoutMs: 400_000 };

export const eventually = (description, condition) => until(description, condition, PATIENCE);

export const says = (pr, words) => commentSays(pr, "staging", words, PATIENCE);

export const running = (pr, sha) => says(pr, `\`${sha.slice(0, 7)}\` is running`);

export const namespaceIn = (comment) => /the namespace `(.+?)`/.exec(comment)[1];

export const configMap = (name, data = {}, metadata = {}) =>
  stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, ...metadata }, data });

export const deployment = (container, pod) =>
  stringify({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "app" },
    spec: {
      selector: { matchLabels: { app: "app" } },
      template: {
        metadata: { labels: { app: "app" } },
        spec: {
          terminationGracePeriodSeconds: 0,
          containers: [{ name: "app", image: testCluster.toolboxImage, command: ["sleep", "3600"], ...container }],
          ...pod,
        },
      },
    },
  });

/** Ready at once, where a container without a probe must first stay up for a while. */
export const SERVING = {
  command: ["httpd", "-f", "-p", "8080"],
  readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
};
export const NEVER_READY = { readinessProbe: { tcpSocket: { port: 9 } } };

/** An account `app`, bound to these rules throughout the cluster. */
export const boundTo = (...rules) =>
  [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "app" } },
    { apiVersion: `${RBAC}/v1`, kind: "ClusterRole", metadata: { name: "app" }, rules },
    {
      ...{ apiVersion: `${RBAC}/v1`, kind: "ClusterRoleBinding", metadata: { name: "app" } },
      roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: "app" },
      subjects: [{ kind: "ServiceAccount", name: "app", namespace: "system" }],
    },
  ]
    .map((object) => stringify(object))
    .join("---\n");

export const rule = (group, resources, verbs) => ({
  apiGroups: [group],
  resources: resources.split(" "),
  verbs: verbs.split(" "),
});

export const plain = (keys) => ({ staging: { manifests: { paths: ["deploy/*.yaml"] }, ...keys } });

/** Opens a pull request, and has mira deploy it. */
export async function deployed(stage, repo, options) {
  const opened = await stage.open(repo, options);
  const sha = await opened.pr.head();
  expect(await stage.say(opened.pr, "mira", `/deploy-staging ${sha}`)).toEqual(["+1"]);
  return { ...opened, sha };
}

/** The playground's grants, and these. Gives the setting. */
export function grantsWith(repositories) {
  const dir = mkdtempSync(join(tmpdir(), "slipway-grants-"));
  writeFileSync(join(dir, "grants.yml"), stringify({ repositories: { ...GRANTS.repositories, ...repositories } }));
  afterAll(() => rmSync(dir, { recursive: true }));
  return { SLIPWAY_GRANTS_FILE: join(dir, "grants.yml") };
}
