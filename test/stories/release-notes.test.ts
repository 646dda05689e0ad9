import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { slipway } from "../support/cli.ts";
import { until, useStage } from "../support/stage.ts";

const role = (verbs) =>
  stringify({
    ...{ apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name: "manager" } },
    rules: [{ apiGroups: [""], resources: ["secrets"], verbs }],
  });
const crd = (properties, stored = "v1beta1") =>
  stringify(
    {
      ...{
        apiVersion: "apiextensions.k8s.io/v1",
        kind: "CustomResourceDefinition",
        metadata: { name: "berths.example.org" },
      },
      spec: {
        ...{ group: "example.org", scope: "Namespaced", names: { kind: "Berth", plural: "berths" } },
        versions: ["v1beta1", "v1"].map((name) => ({
          ...{ name, served: true, storage: name === stored },
          schema: { openAPIV3Schema: { type: "object", properties } },
        })),
      },
    },
    { aliasDuplicateObjects: false },
  );
const block = (note) => `Some words.\n\n\`\`\`release-note\n${note}\n\`\`\`\n`;
const text = { type: "string" };

describe.concurrent("release notes", () => {
  const stage = useStage();
  const labels = { require: { changelog: { "kind/feature": "New features", "kind/bug": "Bug fixes" } } };

  async function merge(repo, branch, label, { method = "merge", ...pull }) {
    const { pr } = await stage.open(repo, { branch, files: { [branch]: "one\n" }, settle: false, ...pull });
    if (label) await pr.label("ada", label);
    await repo.api.pulls.merge({ ...pr.ref, merge_method: method });
    return pr;
  }
  async function tag(repo, name, branch = "main") {
    const copy = await repo.clone();
    await copy.git("tag", "-a", "-m", name, name, `origin/${branch}`);
    await copy.git("push", "--quiet", "origin", name);
    return copy;
  }
  const releases = async (repo) => (await repo.api.repos.listReleases(repo.ref)).data;

  it("the gate waits for a note, which the author may decline", async () => {
    const repo = await stage.repository({ config: { approval: { lgtm: 0 }, releaseNotes: { require: true } } });
    const { pr } = await stage.open(repo, { by: "otto", body: block("") });
    expect(await stage.gate(pr)).toContain("Its description has no release note.");
    expect(await stage.say(pr, "nell", "/release-note-none")).toEqual(["confused"]);
    await repo.api.pulls.update({ ...pr.ref, body: block("Tides rise.") });
    expect(await stage.gate(pr)).toContain("Nothing blocks");
    await stage.say(pr, "otto", "/release-note-none");
    expect(await stage.text(pr, "replies")).toContain("Its description has a release note.");

    await repo.api.pulls.update({ ...pr.ref, body: "No block" });
    expect(await stage.gate(pr)).toContain("no release note");
    expect(await stage.say(pr, "otto", "/release-note-none")).toEqual(["+1"]);
    expect(await stage.gate(pr)).toContain("Nothing blocks");
  });

  it("a tag gets a draft, with what the review found, and the command line says the same", async () => {
    const files = { "role.yaml": role(["get"]), "crd.yaml": crd({ depth: text, tide: text }) };
    const repo = await stage.repository({ files, config: { labels, releaseNotes: { draft: "v2*" } } });
    await tag(repo, "v1.0.0");
    await merge(repo, "a", "kind/bug", { title: "Mend the leak", method: "squash", by: "wanda" });
    const changed = { "role.yaml": role(["get", "list"]), "crd.yaml": crd({}, "v1") };
    await merge(repo, "b", "kind/feature", {
      files: changed,
      body: block("Action required: a Berth has no `depth` any more."),
    });
    await merge(repo, "c", "kind/bug", { title: "Moor later", method: "rebase" });
    await merge(repo, "d", "kind/bug", { title: "Tidy up", body: block("NONE") });
    const copy = await tag(repo, "v2.0.0");

    const [draft] = await until("there is a draft", async () => (await releases(repo)).at(0) && releases(repo));
    expect(draft).toMatchObject({ tag_name: "v2.0.0", draft: true, prerelease: false });
    expect(draft.body).toMatch(
      /## New features\s+- Action required: a Berth has no `depth` any more. \(#2, @wes\)\s+## Bug fixes\s+- Mend the leak \(#1, @wanda\)\n- Moor later \(#3, @wes\)\s+## Before you upgrade\s+### Action required/,
    );
    expect(draft.body).toMatch(/that break\n[^#]*`depth`[^#]*### .*no note mentions\n[^#]*`tide`/);
    expect(draft.body).toMatch(/migrate\n[^#]*from `v1beta1` to `v1`[^#]*### New permissions\n[^#]*list on `secrets`/);

    const { GHE_HOST, GHE_PROTOCOL } = stage.playground.env;
    const notes = (env) => slipway(copy.dir, ["notes", "--to", "v2.0.0"], { GHE_HOST, GHE_PROTOCOL, ...env });
    expect(await notes({ GITHUB_TOKEN: "ada" })).toEqual({ code: 0, stdout: `${draft.body}\n`, stderr: "" });
    const alone = await notes();
    expect(alone.stdout).toMatch(/Mend the leak \(#1, wanda\).*### New permissions/s);
    expect(alone.stderr).toContain("from git alone");
    const backwards = await slipway(copy.dir, ["notes", "--from", "v2.0.0", "--to", "v1.0.0"]);
    expect(backwards).toMatchObject({ code: 2, stderr: expect.stringContaining("earlier release as `--from`") });
  });

  it("a tag that is pushed while slipway.yml is broken gets its draft once that is mended", async () => {
    const repo = await stage.repository({ files: { ".github/slipway.yml": "releaseNotes: { darft: true }\n" } });
    await tag(repo, "v1.0.0");
    await stage.playground.hub.webhooksSettled();
    await until("Slipway has seen the tag", async () => !(await stage.probe.hasJobs(["events", "release"])));
    expect(await releases(repo)).toEqual([]);

    await stage.land(repo, { ".github/slipway.yml": "releaseNotes: { draft: true }\n" });
    await stage.playground.hub.webhooksSettled();
    await until("Slipway has seen the push", async () => !(await stage.probe.hasJobs(["events", "release"])));
    expect(await releases(repo)).toMatchObject([{ tag_name: "v1.0.0", draft: true }]);
  });

  it("a backport is credited to its original, and nobody's words are overwritten", async () => {
    const repo = await stage.repository({ config: { labels, releaseNotes: { draft: true } } });
    const byHand = (tag_name) => repo.api.repos.createRelease({ ...repo.ref, tag_name, body: "Mine", draft: true });
    await byHand("v1.0.0");
    const copy = await tag(repo, "v1.0.0");
    await copy.git("push", "--quiet", "origin", "origin/main:refs/heads/release-1");
    const original = await merge(repo, "a", "kind/bug", { title: "Mend the leak", by: "wanda" });
    const picked = {
      base: "release-1",
      title: "[release-1] Mend",
      body: `This is an automated cherry-pick of #${original.number}`,
    };
    await merge(repo, "b", undefined, picked);
    await tag(repo, "v1.0.1", "release-1");
    const draft = await until("there is a draft", async () =>
      (await releases(repo)).find(({ name }) => name === "v1.0.1"),
    );
    expect(draft.body).toContain("## Bug fixes\n\n- Mend the leak (#1, backported in #2, @wanda)");

    await repo.api.repos.updateRelease({ ...repo.ref, release_id: draft.id, body: "Edited" });
    await copy.git("push", "--quiet", "origin", ":refs/tags/v1.0.1");
    await tag(repo, "v1.0.1");
    await stage.playground.hub.webhooksSettled();
    await until("Slipway has seen the tag", async () => !(await stage.probe.hasJobs(["events", "release"])));
    expect((await releases(repo)).map(({ body }) => body)).toEqual(["Edited", "Mine"]);
  });
});
