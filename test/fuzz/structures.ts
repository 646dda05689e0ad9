// Promise 10 in git's arguments, manifests and pages.
import assert from "node:assert/strict";
import { tmpdir } from "node:os";
import fc from "fast-check";
import { html } from "hono/html";
import { fillPlaceholders } from "../../src/config/placeholders.ts";
import { NO_STAGING_GRANT } from "../../src/config/staging-grant.ts";
import { planDeployment } from "../../src/features/staging/engine/adapt/index.ts";
import { resolveCommit } from "../../src/git/checkout.ts";
import { listCommit, readLocalBlob } from "../../src/git/contents.ts";
import { commitId, GitError, git } from "../../src/git/run.ts";
import { filesMentioning } from "../../src/git/selection.ts";
import { withScratchFolder } from "../../src/lib/system/scratch.ts";
import { empty, heading, outsideLink, problemList, table } from "../../src/web/pages/parts.ts";
import { historyGrid } from "../../src/web/pages/pull.ts";
import { pullRow } from "../../src/web/pages/pull-row.ts";
import { address, joined, text } from "./inputs.ts";
import { property } from "./property.ts";

const pull = { installationId: 1, repoId: 1, owner: "harbour", repo: "tide", number: 7 };
const sha = "a".repeat(40);

/** Valid as a branch and as a file. */
const optionLike = fc
  .tuple(
    fc.constantFrom("--all", "--output=x", "--name-only", "--format=x", "-r", "-d", "-", "--"),
    fc.option(joined(["$(x)", ";", "'", '"', "`", "=", "é", "-"], 3), { nil: "", freq: 2 }),
  )
  .map((parts) => parts.join(""));

const namesStayNames = (name: string) =>
  withScratchFolder(tmpdir(), async (dir) => {
    await git(dir, ["init", "--quiet", "--bare", "--template="]);
    const file = (path: string, content: string) =>
      `M 100644 inline ${path}\ndata ${Buffer.byteLength(content)}\n${content}\n`;
    const start = `commit refs/heads/${name}\ncommitter wes <wes@example.org> 1 +0000\ndata 0\n`;
    await git(dir, ["fast-import", "--quiet"], { input: start + file("!", "another") + file(name, name) });
    const commit = await resolveCommit({ root: dir }, name);
    assert.equal(String(await readLocalBlob({ dir }, commit, name)), name);
    assert.deepEqual(await filesMentioning({ dir, scratch: dir }, await listCommit(dir, commit), [name]), [name]);
    assert.throws(() => commitId(name + commit), GitError);
  });

const shapeOf = (value: unknown) => JSON.stringify(value, (_, each) => (typeof each === "string" ? "" : each));

function planned(words: string) {
  const container = { name: "manager", image: "manager", args: ["--tag={{sha}}", words] };
  const metadata = { name: "manager", annotations: { note: "{{ repo }}" } };
  const manifests = fillPlaceholders(
    [
      { apiVersion: "v1", kind: "ConfigMap", metadata, data: { "{{sha}}": "{{sha}}", words } },
      { apiVersion: "v1", kind: "Pod", metadata, spec: { containers: [container] } },
    ],
    { pr: words, sha: words, namespace: words, owner: words, repo: words },
  );
  const resources = manifests.map(({ apiVersion, kind }) => ({
    apiVersion,
    kind,
    plural: `${kind}s`,
    namespaced: true,
  }));
  const { steps, problems } = planDeployment({
    ...{ instance: "main", environment: { pull, namespace: "env" }, deployment: "1", sha, by: words },
    ...{ resources, manifests, activate: [], images: {}, isUpgrade: false, secrets: [] },
    rules: { isolation: "namespace", grant: NO_STAGING_GRANT },
  });
  assert.deepEqual(problems, []);
  return steps.flatMap((step) => step.objects.map(({ object }) => object));
}

async function pageWith(words: string, url: string): Promise<string> {
  const problem = { cause: words, remedy: words, link: { label: words, url } };
  const overview = { number: 7, title: words, author: words, baseBranch: words, labels: [words], state: "open" };
  const checks = [
    { name: words, state: "failed", url },
    { name: words, state: "passed", runId: "run-1" },
  ];
  const parts = [
    pullRow(pull, { ...overview, createdAt: 1, blockers: [problem], blockerCount: 1 }, true),
    historyGrid(pull, sha, [{ sha, seenAt: 1, checks }]),
    table(words, "grid", [words], problemList([problem])),
    heading(words, words, outsideLink(words, url)),
    empty(words, words),
  ];
  return String(await html`${parts}`);
}

/** Each tag with its attributes' names. A quote that escaped its value leaves something more. */
const tagsOf = (page: string) => [...page.matchAll(/<[^>]*>?/g)].map(([tag]) => tag.replace(/="[^"]*"/g, ""));

export const STRUCTURES = {
  git: property(8, optionLike, namesStayNames),

  staging: property(50, text, (words) => {
    const objects = planned(words);
    assert.equal(shapeOf(objects), shapeOf(planned("word")));
    assert.equal(objects.find(({ kind }) => kind === "ConfigMap").data["{{sha}}"], words);
  }),

  pages: property(100, fc.tuple(text, address), async ([words, url]) => {
    const harmless = await Promise.all(["https://ci.test/", ""].map((each) => pageWith("a `word`", each)));
    const usual = new Set(harmless.flatMap(tagsOf));
    const page = await pageWith(words, url);
    assert.deepEqual(
      tagsOf(page).filter((tag) => !usual.has(tag)),
      [],
    );
    for (const [, link] of page.matchAll(/ href="([^"]*)"/g)) assert.match(link, /^(\/repos\/|https?:\/\/)/);
  }),
};
