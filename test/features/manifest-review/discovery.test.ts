import { existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { reviewCommits } from "../../../src/features/manifest-review/compare.ts";
import { seriousFindings } from "../../../src/features/manifest-review/plan/verdict.ts";
import { commitAll } from "../../policy/owners/support.ts";
import { useFolders } from "../../support/cli.ts";

const folder = useFolders();
const NOTHING = { rbac: [], crds: [], workloads: [], remarks: [], unreadable: [] };

const role = (verbs, name = "manager", kind = "ClusterRole") => `apiVersion: rbac.authorization.k8s.io/v1
kind: ${kind}
metadata:
  name: ${name}
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs:
${verbs.map((verb) => `  - ${verb}\n`).join("")}`;

const binding = (kind = "ClusterRole") => `apiVersion: rbac.authorization.k8s.io/v1
kind: ${kind}Binding
metadata: { name: manager }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ${kind}, name: manager }
subjects: [{ kind: ServiceAccount, name: operator, namespace: system }]
`;
const ACCOUNT = "{ apiVersion: v1, kind: ServiceAccount, metadata: { name: operator, namespace: system } }";
const chart = (name, rest = "") => `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n${rest}`;

/** Commits `before`, then `changes` over it, in which null deletes. */
async function review(before, changes, settings = {}) {
  const dir = await folder({ "README.md": "An operator" });
  const [base, head] = [before, changes].map((files) => {
    for (const [name, content] of Object.entries(files)) {
      const path = join(dir, name);
      mkdirSync(dirname(path), { recursive: true });
      if (content === null) rmSync(path);
      else if (typeof content === "object") symlinkSync(content.link, path);
      else writeFileSync(path, content);
    }
    return commitAll(dir);
  });
  const place = { gitDir: join(dir, ".git"), scratch: join(dir, "scratch") };
  return reviewCommits({ ...place, base, head, values: {}, ignore: [], ...settings });
}

const grants = ({ rbac }) => rbac.map(({ change, role, verb, file }) => `${change} ${role} ${verb} ${file}`);

describe("plain manifests", () => {
  test("a gained verb is found on its line", async () => {
    const report = await review({ "role.yaml": role(["get"]) }, { "role.yaml": role(["get", "patch"]) });
    expect(report).toMatchObject({ ...NOTHING, rbac: [{ verb: "patch", file: "role.yaml", line: 10 }] });
    expect(report.rbac[0]).not.toHaveProperty("source");
  });

  test("other files and ignored ones are no noise, and need no checkout", async () => {
    const scratch = join(await folder(), "unused");
    const changes = {
      ".github/workflows/ci.yml": "on: [push",
      "kind.yaml": "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4",
      "testdata/role.yaml": role(["get"]),
    };
    const report = await review({ "chart/Chart.yaml": chart("app") }, changes, { scratch, ignore: ["testdata/"] });
    expect(report).toEqual(NOTHING);
    expect(existsSync(scratch)).toBe(false);
  });

  test("a new binding is judged by the role that didn't change", async () => {
    const { rbac } = await review({ "a/role.yaml": role(["get"]) }, { "b/binding.yaml": binding() });
    expect(rbac).toMatchObject([{ change: "gained", resource: "secrets", verb: "get", file: "b/binding.yaml" }]);
  });

  test("another operator's role of the same name hides nothing", async () => {
    const report = await review({ "a/role.yaml": role(["get", "list"]) }, { "b/role.yaml": role(["get"]) });
    expect(grants(report)).toEqual(["gained ClusterRole/manager get b/role.yaml"]);
  });

  test.each(["authorization.openshift.io/v1", "v1"])("a role of OpenShift's %s is compared", async (apiVersion) => {
    const written = (verbs) => role(verbs).replace("rbac.authorization.k8s.io/v1", apiVersion);
    const report = await review({ "role.yaml": written(["get"]) }, { "role.yaml": written(["get", "patch"]) });
    expect(grants(report)).toEqual(["gained ClusterRole/manager patch role.yaml"]);
  });

  test("a bundle's new release is compared with the latest before it, which stays", async () => {
    const release = (version, verbs) => {
      const rules = [{ apiGroups: [""], resources: ["secrets"], verbs }];
      const csv = {
        apiVersion: "operators.coreos.com/v1alpha1",
        kind: "ClusterServiceVersion",
        metadata: { name: `op.v${version}` },
        spec: { install: { spec: { clusterPermissions: [{ serviceAccountName: "bot", rules }] } } },
      };
      return { [`${version}/csv.json`]: JSON.stringify(csv) };
    };
    const before = { ...release("0.9.0", ["list"]), ...release("0.10.0", ["get"]), ...release("1.0.0", ["*"]) };
    expect(grants(await review(before, release("0.11.0", ["get", "list"])))).toEqual([
      "gained ClusterServiceVersion/op/clusterPermissions/bot list 0.11.0/csv.json",
    ]);
  });

  test("what can't be read is listed, and neither gained nor lost", async () => {
    const levels = Array.from({ length: 30 }, (_, n) => `l${n + 1}: &l${n + 1} [*l${n}, *l${n}]\n`);
    const report = await review(
      { "broken.yaml": role(["get"], "a"), "mended.yaml": `${role(["get"], "b")} x: [` },
      {
        "bomb.yaml": `${role(["get"], "c")}l0: &l0 [x]\n${levels.join("")}`,
        "broken.yaml": `${role(["get"], "a")} x: [`,
        "huge.yaml": role(["get"], "d") + "#".repeat(17 * 1024 ** 2),
        "link.yaml": { link: "../outside.yaml" },
        "mended.yaml": role(["get"], "b"),
      },
    );
    expect(report.rbac).toEqual([]);
    expect(report.unreadable).toEqual([
      { file: "bomb.yaml", side: "head", reason: expect.stringContaining("expand too far") },
      { file: "broken.yaml", side: "head", reason: expect.stringContaining("not valid YAML") },
      { file: "huge.yaml", side: "head", reason: expect.stringContaining("larger than 16 MiB") },
      { file: "link.yaml", side: "head", reason: expect.stringContaining("symbolic link") },
      { file: "mended.yaml", side: "base", reason: expect.stringContaining("not valid YAML") },
    ]);
  });
});

describe("kustomizations", () => {
  const overlay = (name, rest = "") => `resources: [../base]\nnamePrefix: ${name}-\nnamespace: ${name}\n${rest}`;
  const tree = {
    "base/kustomization.yaml": "resources: [role.yaml, binding.yaml, account.yaml]",
    "base/role.yaml": role(["get"], "manager", "Role"),
    "base/binding.yaml": binding("Role"),
    "base/account.yaml": ACCOUNT,
    "dev/kustomization.yaml": overlay("dev"),
    "prod/kustomization.yaml": overlay("prod", "patches: [{ path: more.yaml }]"),
    "prod/more.yaml": role(["get", "list"], "manager", "Role"),
  };

  test("a base's change is reported once, under its own name and file", async () => {
    const report = await review(tree, { "base/role.yaml": role(["get", "patch"], "manager", "Role") });
    expect(grants(report)).toEqual(["gained Role/manager patch base/role.yaml"]);
  });

  test("a patch is no object, but changes the one that it patches", async () => {
    const report = await review(tree, { "prod/more.yaml": role(["get", "list", "watch"], "manager", "Role") });
    expect(grants(report)).toEqual(["gained Role/manager watch base/role.yaml"]);
  });

  test("a renamed overlay is no change", async () => {
    const report = await review(tree, {
      "prod/kustomization.yaml": null,
      "prod/more.yaml": null,
      "live/kustomization.yaml": overlay("live", "patches: [{ path: more.yaml }]"),
      "live/more.yaml": tree["prod/more.yaml"],
    });
    expect(report).toEqual(NOTHING);
  });

  test("a component changes what uses it", async () => {
    const component = {
      "dev/kustomization.yaml": overlay("dev", "components: [../debug]"),
      "debug/kustomization.yaml": "kind: Component\npatches: [{ path: wider.yaml }]",
      "debug/wider.yaml": tree["base/role.yaml"],
    };
    const changes = { "debug/wider.yaml": role(["get", "delete"], "manager", "Role") };
    expect(grants(await review({ ...tree, ...component }, changes))).toEqual([
      "gained Role/manager delete base/role.yaml",
    ]);
  });

  test("where one won't render, its plain files are still compared", async () => {
    const report = await review(
      { "kustomization.yaml": "resources: [role.yaml, generated.yaml]", "role.yaml": role(["get"]) },
      { "role.yaml": role(["get", "list"]) },
    );
    expect(grants(report)).toEqual(["gained ClusterRole/manager list role.yaml"]);
    expect(report.unreadable).toMatchObject([{ file: "kustomization.yaml", side: "both" }]);
  });
});

describe("charts", () => {
  const optional = `${role(["get"], "{{ .Values.name }}")}{{- if .Values.write }}\n  - patch\n{{- end }}\n`;
  const umbrella = {
    "app/Chart.yaml": chart("app", 'dependencies: [{ name: db, version: 1.0.0, repository: "file://../db" }]'),
    "app/values.yaml": "db: { name: app-db }",
    "db/Chart.yaml": chart("db"),
    "db/values.yaml": "name: db",
    "db/templates/role.yaml": optional,
  };

  test("a subchart's change is reported once, on its template's line", async () => {
    const { rbac } = await review(umbrella, { "db/values.yaml": "name: db\nwrite: true" });
    expect(rbac).toMatchObject([{ role: "ClusterRole/db", verb: "patch", file: "db/templates/role.yaml", line: 11 }]);
  });

  test("a configured values file affects its chart", async () => {
    const report = await review(
      umbrella,
      { "ci/prod.yaml": "db: { write: true }" },
      { values: { app: ["ci/prod.yaml"] } },
    );
    expect(grants(report)).toEqual(["gained ClusterRole/app-db patch db/templates/role.yaml"]);
  });

  test("moving a role into a chart is no change", async () => {
    const template = role(["get"], "manager\n  namespace: {{ .Release.Namespace }}", "Role");
    const changes = { "role.yaml": null, "app/Chart.yaml": chart("app"), "app/templates/role.yaml": template };
    expect(await review({ "role.yaml": role(["get"], "manager", "Role") }, changes)).toEqual(NOTHING);
  });

  test("random names are no change", async () => {
    const random = role(["get"], "hook-{{ randAlpha 8 | lower }}");
    const files = { "app/Chart.yaml": chart("app"), "app/templates/role.yaml": random };
    expect(await review(files, { "app/values.yaml": "unused: 1" })).toEqual(NOTHING);
  });

  test("without Helm, a chart is unreadable", async ({ onTestFinished }) => {
    const { PATH } = process.env;
    const onlyGit = await folder();
    symlinkSync(
      PATH.split(":")
        .map((each) => join(each, "git"))
        .find(existsSync),
      join(onlyGit, "git"),
    );
    onTestFinished(() => void Object.assign(process.env, { PATH }));
    process.env.PATH = onlyGit;
    const report = await review(umbrella, { "app/values.yaml": "db: { write: true }" });
    const reason = expect.stringContaining("needs `helm`");
    expect(report).toEqual({ ...NOTHING, unreadable: [{ file: "app/Chart.yaml", side: "both", reason }] });
  });
});

describe("what could slip past", () => {
  const admin = (namespace) => `apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: boss, namespace: ${namespace} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin }
subjects: [{ kind: User, name: eve }]
`;
  const ids = (report) => seriousFindings(report).map(({ id }) => id);

  test("a binding that a kustomization starts to use", async () => {
    const before = {
      "k/admin.yaml": admin("dev"),
      "k/account.yaml": ACCOUNT,
      "k/kustomization.yaml": "resources: [account.yaml]",
    };
    const report = await review(before, { "k/kustomization.yaml": "resources: [account.yaml, admin.yaml]" });
    expect(report.rbac).toContainEqual(expect.objectContaining({ role: "ClusterRole/cluster-admin", risk: "high" }));
  });

  test("a template named like prose, a typed list, and a broken file beside a chart", async () => {
    const list =
      "{ apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleList, items: [{ metadata: { name: listed }, rules: [{ apiGroups: [''], resources: [pods], verbs: [get] }] }] }";
    const before = { "c/Chart.yaml": chart("c"), "c/extra/role.yaml": role(["get"], "extra") };
    expect(grants(await review(before, { "c/templates/x.md": role(["get"]), "list.yaml": list })).sort()).toEqual([
      "gained ClusterRole/listed get list.yaml",
      "gained ClusterRole/manager get c/templates/x.md",
    ]);
    const broken = await review(before, { "c/extra/role.yaml": `${role(["get", "patch"], "extra")}---\nx: [ # {{` });
    expect(broken.unreadable).toMatchObject([{ file: "c/extra/role.yaml", side: "head" }]);
  });

  test("an acknowledged grant that moves to another namespace, or to more people", async () => {
    const [dev, system] = await Promise.all(
      ["dev", "kube-system"].map((namespace) => review({}, { "a.yaml": admin(namespace) })),
    );
    expect(ids(system).filter((id) => ids(dev).includes(id))).toEqual([]);
    const bound = (text) => review({}, { "role.yaml": role(["get"]), "binding.yaml": text });
    const [one, two] = await Promise.all([
      bound(binding()),
      bound(binding().replace("}]", "}, { kind: User, name: eve }]")),
    ]);
    expect(ids(one)).toHaveLength(1);
    expect(ids(two)).not.toEqual(ids(one));
  });
});

describe("files outside what changed", () => {
  const gainsList = (path) => ({ [path]: role(["get", "list"]) });
  const verbs = ({ rbac, unreadable }) => [...rbac.map(({ verb }) => verb), ...unreadable];

  test("a chart has what its links lead to, and the dependencies of a chart found there", async () => {
    const before = {
      "app/Chart.yaml": chart("app"),
      "app/charts": { link: "../shared" },
      "shared/db/Chart.yaml": chart(
        "db",
        "dependencies: [{ name: base, version: 1.0.0, repository: file://../../base }]",
      ),
      "base/Chart.yaml": chart("base", "type: library"),
      "base/templates": { link: "../helpers" },
      "helpers/_verb.tpl": '{{ define "verb" }}list{{ end }}',
      "app/templates/role.yaml": role(["get"]),
    };
    const changes = { "app/templates/role.yaml": role(["get", '{{ include "verb" . }}']) };
    expect(verbs(await review(before, changes, { ignore: ["shared/"] }))).toEqual(["list"]);
  });

  test("a link that doubles back through another leads where it would on a disk", async () => {
    const before = {
      "app/Chart.yaml": chart("app"),
      "app/verb.txt": { link: "../hop/../verb.txt" },
      hop: { link: "deep/er" },
      "deep/er/keep.txt": "",
      "deep/verb.txt": "list",
      "app/templates/role.yaml": role(["get"]),
    };
    const changes = { "app/templates/role.yaml": role(["get", '{{ .Files.Get "verb.txt" }}']) };
    expect(verbs(await review(before, changes))).toEqual(["list"]);
  });

  test("a kustomization has the file that only its inline transformer names", async () => {
    const transformer = "{ apiVersion: builtin, kind: PatchTransformer, metadata: { name: a }, path: labels.txt }";
    const before = {
      "config/kustomization.yaml": `resources: [role.yaml]\ntransformers: ["${transformer}"]`,
      "config/labels.txt":
        "{ apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: { name: manager } }",
      "config/role.yaml": role(["get"]),
    };
    expect(verbs(await review(before, gainsList("config/role.yaml")))).toEqual(["list"]);
  });

  test("one missing file is one finding, however many kustomizations need it", async () => {
    const before = {
      "config/rbac/kustomization.yaml": "resources: [role.yaml, generated.yaml]",
      "config/rbac/role.yaml": role(["get"]),
      "config/default/kustomization.yaml": "resources: [../rbac]",
      "config/manifests/kustomization.yaml": "resources: [../default]",
    };
    expect((await review(before, gainsList("config/rbac/role.yaml"))).unreadable).toEqual([
      {
        ...{ file: "config/rbac/kustomization.yaml", side: "both", reason: expect.stringContaining("generated.yaml") },
        others: ["config/default/kustomization.yaml", "config/manifests/kustomization.yaml"],
      },
    ]);
  });

  test("a values file that is missing behind a link is called missing", async () => {
    const before = { "app/Chart.yaml": chart("app"), env: { link: "real" }, "real/other.txt": "" };
    const report = await review(before, gainsList("app/templates/role.yaml"), { values: { app: ["env/prod.yaml"] } });
    expect(report.unreadable).toMatchObject([{ reason: expect.stringContaining("doesn't exist in this commit") }]);
  });
});
