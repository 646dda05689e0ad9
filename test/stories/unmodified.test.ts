import { beforeAll, expect } from "vitest";
import { sampleOperator } from "../../playground/demo/sample-operator.ts";
import { describeOnCluster, story, testCluster } from "../support/cluster.ts";
import { pushKubectlImage } from "../support/kubectl-image.ts";
import { useStage } from "../support/stage.ts";
import {
  boundTo,
  cluster,
  configMap,
  deployed,
  deployment,
  eventually,
  grantsWith,
  namespaceIn,
  plain,
  rule,
  running,
  SERVING,
  says,
} from "../support/staging.ts";

describeOnCluster("an operator as its authors wrote it", () => {
  const env = grantsWith({
    "harbour/strict": { staging: { podSecurity: "restricted" } },
    "harbour/wide": { staging: { clusterWide: true } },
  });
  const stage = useStage({ cluster: testCluster, env });
  let image;
  beforeAll(async () => {
    image = await pushKubectlImage(testCluster.registry);
  });

  const RESTRICTED = {
    runAsNonRoot: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ["ALL"] },
    seccompProfile: { type: "RuntimeDefault" },
  };
  /** Its probe passes whatever becomes of the script, as a manager's does. */
  const manager = (script) =>
    deployment(
      { ...SERVING, image, securityContext: RESTRICTED, command: ["sh", "-c", `${script}\nexec httpd -f -p 8080`] },
      { serviceAccountName: "app" },
    );
  const logIn = async (namespace) => {
    const [pod] = (await cluster.core.listNamespacedPod({ namespace, labelSelector: "app=app" })).items;
    return cluster.core.readNamespacedPodLog({ namespace, name: pod.metadata.name, container: "app" });
  };
  const closeAll = (...prs) => Promise.all(prs.map((pr) => pr.close("ada").then(() => says(pr, "has been removed"))));

  story("two copies of kubectl watch all namespaces side by side, and each sees only its own", async () => {
    const review = '{"apiVersion":"authentication.k8s.io/v1","kind":"TokenReview","spec":{"token":"x"}}';
    const files = {
      "deploy/rbac.yaml": boundTo(
        rule("", "configmaps namespaces nodes persistentvolumes", "get list watch"),
        rule("authentication.k8s.io", "tokenreviews", "create"),
      ),
      "deploy/app.yaml": manager(`kubectl get nodes,namespaces -o name
kubectl get namespaces --field-selector status.phase=Active -o name
echo '${review}' | kubectl create --validate=false -f -
kubectl get configmap -n kube-system kube-root-ca.crt 2>&1 | grep -o Forbidden
kubectl get configmaps --all-namespaces --watch -o 'jsonpath={.metadata.namespace}/{.metadata.name}{"\\n"}' &`),
    };
    const repo = await stage.repository({ name: "strict", config: plain(), files });
    const copies = await Promise.all(
      ["one", "two"].map((branch) =>
        deployed(stage, repo, { branch, files: { "deploy/own.yaml": configMap(branch) } }),
      ),
    );
    const namespaces = await Promise.all(copies.map(async ({ pr, sha }) => namespaceIn(await running(pr, sha))));
    for (const namespace of namespaces)
      await cluster.core.createNamespacedConfigMap({ namespace, body: { metadata: { name: "later" } } });

    for (const [index, namespace] of namespaces.entries()) {
      const log = await eventually(
        "it has seen the later one",
        async () => (await logIn(namespace)).includes("later") && logIn(namespace),
      );
      const seen = ["kube-root-ca.crt", "later", ["one", "two"][index]].map((name) => `${namespace}/${name}`);
      const reads = [
        "node/playground",
        `namespace/${namespace}`,
        `namespace/${namespace}`,
        "tokenreview.authentication.k8s.io/<unknown> created",
        "Forbidden",
      ];
      expect(log.trim().split("\n").sort()).toEqual([...reads, ...seen].sort());
    }
    await closeAll(...copies.map(({ pr }) => pr));
    const labelSelector = `slipway.dev/repository=${(await copies[0].pr.get()).base.repo.id},slipway.dev/instance=${stage.playground.env.SLIPWAY_INSTANCE}`;
    expect(
      (
        await cluster.objects.list(
          "rbac.authorization.k8s.io/v1",
          "ClusterRoleBinding",
          ...Array(5).fill(undefined),
          labelSelector,
        )
      ).items,
    ).toEqual([]);
  });

  story("one that is up but forbidden its watches isn't called running until it is allowed them", async () => {
    const files = {
      // Reading pods gets it the proxy as a native sidecar.
      "deploy/rbac.yaml": boundTo(rule("", "pods", "list")),
      "deploy/app.yaml": manager(
        "until kubectl get services --all-namespaces; do { exec httpd -f -p 8080 & } 2>/dev/null; sleep 2; done; sleep 3600",
      ),
    };
    const { pr, sha } = await deployed(stage, await stage.repository({ config: plain(), files }));
    const text = await says(pr, "forbidden to list `services`");
    expect([text.includes("⏳"), await pr.repository.deploymentStates()]).toEqual([true, ["in_progress"]]);

    const metadata = { name: "mended", namespace: namespaceIn(text) };
    const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "view" };
    await cluster.objects.create({
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "RoleBinding",
      metadata,
      roleRef,
      subjects: [{ kind: "ServiceAccount", name: "app" }],
    });
    await running(pr, sha);
    await closeAll(pr);
  });

  story("two that may write the same kinds throughout the cluster take turns", async () => {
    const repo = await stage.repository({
      name: "wide",
      config: plain(),
      files: { "deploy/rbac.yaml": boundTo(rule("turns.example.org", "oars", "patch")) },
    });
    const copies = await Promise.all(["one", "two"].map((branch) => deployed(stage, repo, { branch })));
    const texts = await eventually("one runs and the other waits", async () => {
      const now = await Promise.all(copies.map(({ pr }) => stage.text(pr, "staging")));
      return now.every((text) => /is running|also writes `oars.turns.example.org`/.test(text)) && now;
    });
    const [first, second] = texts[0].includes("is running") ? copies : copies.toReversed();
    await says(second.pr, `pull request ${first.pr.number} to go`);
    await closeAll(first.pr);
    await running(second.pr, second.sha);
    await closeAll(second.pr);
  });

  story(
    "a webhook answers with the certificate that its manifests ask of cert-manager, which the cluster lacks",
    async () => {
      const files = sampleOperator(testCluster, `certified.${stage.playground.env.SLIPWAY_INSTANCE}.example.org`);
      const template = "deploy/chart/templates/operator.yaml";
      const certificate = `{ apiVersion: cert-manager.io/v1, kind: Issuer, metadata: { name: self }, spec: { selfSigned: {} } }
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: { name: serving }
spec: { secretName: greeter-tls, dnsNames: [greeter.system.svc], issuerRef: { name: self } }
---
`;
      files[template] =
        certificate +
        files[template]
          .slice(files[template].indexOf("apiVersion: admissionregistration"))
          .replace("metadata:\n", "metadata:\n  annotations: { cert-manager.io/inject-ca-from: system/serving }\n")
          .replace(/^.*(\$ca|\$tls).*\n/gm, "");
      files[".github/slipway.yml"] = files[".github/slipway.yml"].replace(/^codegen:\n( .*\n)+/m, "");
      const { pr, sha } = await deployed(stage, await stage.repository({ name: "greeter-certified", files }));
      // The sample Greeting has passed the webhook by then.
      expect(await running(pr, sha)).toContain("issued by Slipway");
      await closeAll(pr);
    },
  );
});
