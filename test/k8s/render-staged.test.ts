import { execFileSync } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, it, onTestFinished } from "vitest";
import { run } from "../../playground/run.ts";
import { stagingSchema } from "../../src/config/staging.ts";
import { withCallsRedirected } from "../../src/k8s/render/helm-cluster.ts";
import { openRenderer } from "../../src/k8s/render/index.ts";
import { renderStaged } from "../../src/k8s/render/staged.ts";
import { chartFetcher } from "../../src/registry/index.ts";
import { useFolders } from "../support/cli.ts";
import { describeOnCluster, testCluster } from "../support/cluster.ts";

const folder = useFolders();
const configMap = (name, data = "{}") => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata: ${data}\n`;
const chartYaml = (name, rest = "") => `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n${rest}`;
const CHART = { helm: { chart: "chart" } };
const CLUSTER = { version: "v1.31.2-eks.1", apis: ["v1", "policy/v1", "route.example.org/v1/Route"], isUpgrade: true };

async function staged(root, keys, { cluster = CLUSTER, allowed = [] } = {}) {
  const render = await openRenderer(root, {}, { fetchChart: chartFetcher({ insecure: [] }, allowed) });
  const { objects, notes } = await renderStaged(render, stagingSchema.parse(keys), {
    namespace: "env",
    release: "pr-1",
    cluster,
  });
  return {
    notes,
    objects,
    data: Object.fromEntries(objects.map(({ manifest }) => [manifest.metadata.name, manifest.data])),
  };
}

describe("sources", () => {
  const files = {
    "first/a.yaml": [
      configMap("shared", "{ from: first }"),
      configMap("app-metrics"),
      configMap("app", '{ on: "yes" }'),
    ].join("---\n"),
    "chart/Chart.yaml": chartYaml("app"),
    "chart/templates/a.yaml": configMap("shared", "{ from: chart }"),
    "sample.yaml": configMap("sample"),
    "patch.yaml": configMap("sample", "{ by: file }"),
  };
  const sources = [{ manifests: { paths: "first/*.yaml" } }, CHART];

  it("are rendered in order, the later copy wins, and `exclude` and `patches` reach them all", async () => {
    const { objects, data, notes } = await staged(await folder(files), {
      sources,
      activate: "sample.yaml",
      exclude: [{ kind: "ConfigMap", name: ".*-metrics" }, { kind: "Config" }],
      patches: [
        {
          target: { name: "app" },
          patch:
            "- { op: add, path: /data/more, value: one }\n- { op: add, path: /metadata/annotations, value: { a: b } }",
        },
        { path: "patch.yaml" },
      ],
    });
    expect(data).toEqual({ app: { true: "yes", more: "one" }, shared: { from: "chart" }, sample: { by: "file" } });
    expect(objects.map(({ source, manifest }) => [source, manifest.metadata.annotations])).toEqual([
      [0, { a: "b" }],
      [1, undefined],
      ["activate", undefined],
    ]);
    expect(notes).toEqual([expect.stringMatching(/"Config".*matches no object/)]);
  });

  it("names the key that is at fault, and never asks for a generated file to be committed", async () => {
    const root = await folder({ ...files, "app/kustomization.yaml": "resources: [manager.yaml]" });
    await expect(
      staged(root, { sources, patches: { target: { name: "app" }, patch: "- { op: remove, path: /absent }" } }),
    ).rejects.toThrow("`staging.patches` doesn't render");
    await expect(staged(root, { helm: { chart: "moved" } })).rejects.toThrow("`staging.helm` names `moved`");
    const { message } = await staged(root, { kustomize: { path: "app" } }).catch((error) => error);
    expect([message.includes("`staging.artifacts`"), /commit it/i.test(message)]).toEqual([true, false]);
  });
});

describe("a chart", () => {
  const chartWith = (data) => ({
    "chart/Chart.yaml": chartYaml("app"),
    "chart/templates/a.yaml": configMap("seen", data),
  });

  it("sees the cluster's version and APIs, not Helm's, and that it is an upgrade", async () => {
    const has = (api) => `{{ $.Capabilities.APIVersions.Has "${api}" }}`;
    const apis = ["route.example.org/v1/Route", "policy/v1beta1", "own.example.org/v1"].map(has).join(" ");
    const crd =
      "{ apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: x }, spec: { group: own.example.org, versions: [{ name: v1, served: true }] } }";
    const files = chartWith(`{ seen: "{{ .Capabilities.KubeVersion.Minor }} {{ .Release.IsUpgrade }} ${apis}" }`);
    const { data } = await staged(await folder({ ...files, "chart/crds/own.yaml": crd }), CHART);
    expect(data.seen.seen).toBe("31 true true false true");
  });

  it("finds what it looks up, however the call is written", async () => {
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "db" }, data: { password: "c2FtZQ==" } };
    const lookUp = async ({ kind }) => (kind === "Secret" ? [secret] : []);
    const template = `
  {{- $found := lookup "v1" "Secret" .Release.Namespace (printf "%s" "db") }}
  assigned: {{ $found.data.password }}
  chained: {{ (lookup "v1" "Secret" "env" "db").data.password | b64dec }}
  piped: {{ "db" | lookup "v1" "Secret" "env" | dig "data" "password" "" }}
  absent: {{ if lookup "v1" "Secret" "env" "other" -}} found {{- else -}} none {{- end }}
  listed: "{{ len (lookup "v1" "Secret" "" "").items }} {{ len (lookup "v1" "Pod" "" "").items }}"
  text: {{ "lookup }} it" | quote }} {{/* lookup " */}}`;
    const { data } = await staged(await folder(chartWith(template)), CHART, { cluster: { ...CLUSTER, lookUp } });
    expect(data.seen).toEqual({
      assigned: "c2FtZQ==",
      chained: "same",
      piped: "c2FtZQ==",
      absent: "none",
      listed: "1 0",
      text: "lookup }} it",
    });
  });

  it("sees the same from a value or a file that it runs through `tpl`, whose other text stays as it is", async () => {
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "db" }, data: { password: "same" } };
    const found = '(lookup "v1" "Secret" .Release.Namespace "db").data';
    const values = {
      password: `{{ (${found}).password | default (randAlphaNum 8) }}`,
      nested: "before {{ tpl .Values.password . }} after",
      old: '{{ .Capabilities.APIVersions.Has "policy/v1beta1" }}',
      escaped: `{{ \`{{ .a }} {{ ${found} }}\` }}{{/* " }} */}} {{ len ${found} }}`,
    };
    const template = `
  password: {{ tpl .Values.password . | quote }}
  nested: {{ . | tpl .Values.nested | quote }}
  old: {{ tpl .Values.old $ | quote }}
  escaped: {{ tpl .Values.escaped . | quote }}
  file: {{ tpl (.Files.Get "db.conf") . | quote }}
  empty: {{ tpl "" . | quote }}
  never-run: {{ .Values.password | quote }}`;
    const root = await folder({ ...chartWith(template), "chart/db.conf": `key=\n{{- ${found}.password }}` });
    const cluster = { ...CLUSTER, lookUp: async () => [secret] };
    expect((await staged(root, { helm: { chart: "chart", values } }, { cluster })).data.seen).toEqual({
      password: "same",
      nested: "before same after",
      old: "false",
      escaped: `{{ .a }} {{ ${found} }} 1`,
      file: "key=same",
      empty: "",
      "never-run": values.password,
    });
  });

  it("that never stops asking through `tpl` is refused", async () => {
    const root = await folder(chartWith('{ a: {{ tpl (printf "{{ tpl %q . }}" (randAlpha 12)) . }} }'));
    await expect(staged(root, CHART)).rejects.toThrow("more than 24");
  });

  it("that Helm can't parse is left as it is, and at once", () => {
    for (const text of ['{{ lookup "open }}', "{{".repeat(200_000), '{{ "\\'.repeat(100_000)])
      expect(withCallsRedirected(text, true) === text).toBe(true);
  });
});

describeOnCluster("a chart's locked dependencies", () => {
  const helm = (cwd, ...args) => run("helm", args, { cwd, env: { PATH: process.env.PATH, HOME: cwd } });

  /** Packs `db`, publishes it, and has Helm itself lock it. */
  async function dependingOn(publish) {
    const files = {
      "db/Chart.yaml": chartYaml("db"),
      "db/templates/a.yaml": configMap("db", '{ old: "{{ .Capabilities.APIVersions.Has `policy/v1beta1` }}" }'),
    };
    const root = await folder({ ...files, "chart/values.yaml": "" });
    await helm(root, "package", "db");
    const repository = await publish(root);
    const dependencies = `dependencies: [{ name: db, version: ">=1.0.0 <2", repository: "${repository}", condition: db.on, import-values: [{ parent: a, child: b }] }]`;
    writeFileSync(join(root, "chart/Chart.yaml"), chartYaml("app", dependencies));
    await helm(root, "dependency", "update", "--plain-http", "chart");
    rmSync(join(root, "chart/charts"), { recursive: true });
    return { root, repository };
  }

  async function inIndex(root) {
    const server = createServer((request, response) => response.end(readFileSync(join(root, request.url))));
    await promisify(server.listen.bind(server))(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await helm(root, "repo", "index", ".");
    return `http://127.0.0.1:${server.address().port}`;
  }

  async function inRegistry(root) {
    const repository = `oci://${testCluster.registry}/charts-${Date.now()}`;
    await helm(root, "push", "--plain-http", "db-1.0.0.tgz", repository);
    return repository;
  }

  it.each([inIndex, inRegistry])("are fetched only from where the server's owner allows: $name", async (publish) => {
    const { root, repository } = await dependingOn(publish);
    await expect(staged(root, CHART, { allowed: [`${repository}-other`] })).rejects.toThrow(
      "`chartRepositories: [127.0.0.1:",
    );
    expect((await staged(root, CHART, { allowed: [repository] })).data).toEqual({ db: { old: "false" } });
  });

  it("are refused when the lock is stale or absent, or the archive isn't what the index says", async () => {
    const { root, repository } = await dependingOn(inIndex);
    const attempt = () => staged(root, CHART, { allowed: [repository] });
    writeFileSync(join(root, "db-1.0.0.tgz"), execFileSync("tar", ["-cz", "db"], { cwd: root }));
    await expect(attempt()).rejects.toThrow("doesn't have the digest");
    const lock = join(root, "chart/Chart.lock");
    writeFileSync(lock, readFileSync(lock, "utf8").replace("version: 1.0.0", "version: 1.0.1"));
    await expect(attempt()).rejects.toThrow("doesn't match the dependencies");
    rmSync(lock);
    await expect(attempt()).rejects.toThrow("no `Chart.lock`");
  });
});
