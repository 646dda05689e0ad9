import { describe, expect, test } from "vitest";
import { changesIn, originalIn } from "../../../src/features/release-notes/plan/changes.ts";
import { withOriginal, withPull } from "../../../src/features/release-notes/plan/credit.ts";
import { previousRelease } from "../../../src/features/release-notes/plan/previous.ts";
import { sectionsOf } from "../../../src/features/release-notes/plan/sections.ts";
import { upgradeOf } from "../../../src/features/release-notes/plan/upgrade.ts";
import { notesMarkdown } from "../../../src/features/release-notes/plan/wording.ts";
import { releaseNoteIn } from "../../../src/policy/release-note.ts";

const change = (title, more) => ({
  sha: "a".repeat(40),
  number: 1,
  title,
  author: "wes",
  body: "",
  labels: [],
  files: ["a.go"],
  ...more,
});
const noted = (note) => ({ body: `\`\`\`release-note\n${note}\n\`\`\`` });
const to = { name: "v2", sha: "b".repeat(40) };

test.each([
  ["```release-note\r\nTides rise.\r\n```", "Tides rise."],
  ["<!--\n```release-note\nAn example\n```\n-->\n```release-note\nTides rise.\n```", "Tides rise."],
  ["**Release note**:\n```\nTides rise.\n```", "Tides rise."],
  ["**Release note**:\n<!-- a hint -->\n```\nTides rise.\n```", "Tides rise."],
  ["**Release note**:\n```release-note\nTides rise.\n```", "Tides rise."],
  ["<summary>More</summary>\n```release-note Tides\nrise.\n```", "Tides\nrise."],
  ["````release-note\nRun:\n```\nmake\n```\n````", "Run:\n```\nmake\n```"],
  ["```release-note\nNONE\n```\n```release-note\nNONE\n```", "NONE"],
  ["```release-note NONE```", "NONE"],
  ["```release-note\nNONE```\n\nMore text", "NONE"],
  ["```release-note\n\n```", undefined],
  ["```go\nrelease-note\n```", undefined],
])("the note in %j is %j", (body, note) => expect(releaseNoteIn(body)).toBe(note));

describe("git's history", () => {
  const commit = (sha, parents, message, author = "ada") => ({
    sha,
    parents: [...parents],
    message,
    author,
    files: [],
  });
  const landed = (...commits) =>
    changesIn(commits, commits[0].sha).map(({ number, title, author, original }) => [number, title, author, original]);

  test("gives merges, squashes, backports and plain commits, but not a pull request's own commits", () => {
    expect(
      landed(
        commit("e", "d", "Release it"),
        commit("d", "c", "Moor later (#2) (#9)", "wanda"),
        commit("c", "ab", "Merge pull request #8 from harbour/cherry-pick-3-to-release-1\n\nDredge"),
        commit("b", "a", "Dredge a little (#77)", "wes"),
      ),
    ).toEqual([
      [8, "Dredge", "wes", 3],
      [9, "Moor later", "wanda", 2],
      [undefined, "Release it", "ada", undefined],
    ]);
  });

  test("looks into a merge of one branch into another", () => {
    const changes = landed(commit("c", "ab", "Merge branch 'main' into release-1"), commit("b", "a", "Dredge (#4)"));
    expect(changes).toEqual([[4, "Dredge", "ada", undefined]]);
  });
});

test.each([
  ["v1.2.0", "v1.1.0"],
  ["v1.2.0-rc.2", "v1.2.0-rc.1"],
  ["chart-3.0.0", "chart-2.0.0"],
  [undefined, "v1.1.0"],
])("the release before %s is %s", (tag, previous) => {
  const names = ["v1.2.0-rc.2", "nightly", "chart-2.0.0", "v1.2.0-rc.1", "v1.1.0", "v1.0.0"];
  const tags = ["v1.1.9", ...names].map((name) => ({ ref: `refs/tags/${name}`, commit: name }));
  expect(previousRelease(tags, names, tag).commit).toBe(previous);
});

test("labels choose the heading, a note replaces the title, and what has nothing to say is left out", () => {
  const headings = [
    ["kind/feature", "New"],
    ["kind/bug", "Mended"],
    ["kind/chore", "Left out of the release notes"],
  ];
  const changes = [
    change("Unlabelled"),
    change("Fix it", { labels: ["Kind/Bug"], ...noted("Berths no longer leak.") }),
    change("[release-1.4] Add tides", { labels: ["kind/bug", "kind/feature"] }),
    change("Tidy", { labels: ["kind/chore"] }),
    change("Rename", { labels: ["kind/bug"], ...noted("None.") }),
    change("Reword", { labels: ["kind/bug", "release-note-none"] }),
  ];
  expect(
    sectionsOf(changes, headings).map(({ title, entries }) => [title, ...entries.map(({ text }) => text)]),
  ).toEqual([
    ["New", "Add tides"],
    ["Mended", "Berths no longer leak."],
    ["Other changes", "Unlabelled"],
  ]);
});

test.each([
  [":seedling:(deps): Bump the actions group", "go.mod", "Dependencies"],
  ["Bump x/net to fix GHSA-0000", "go.mod", "Bug fixes"],
  ["Fix a typo", "docs/a.md", "Documentation"],
  ["Run on two clouds", ".github/workflows/e2e.yml", "Tests, CI and upkeep"],
  ["🐛 keep the finalizer", "a.go", "Bug fixes"],
  ["Berth: add a depth", "a.go", "Features and improvements"],
])("without labels, %j in %s goes under %s", (title, file, heading) => {
  expect(sectionsOf([change(title, { files: [file] })], [])[0].title).toBe(heading);
});

test("a breaking change counts as mentioned only by a note that names its resource and its field", () => {
  const finding = (crd, path) => ({ crd, path, version: "v1", severity: "breaking" });
  const crds = [
    finding("floatingips.example.org", "spec.hostID"),
    finding("berths.example.org", "spec.hostID"),
    finding("floatingips.example.org", "spec.depth"),
  ];
  const { breaking } = upgradeOf({ crds, rbac: [], workloads: [] }, [{ text: "FloatingIP: the host ID is an object" }]);
  expect(breaking.map(({ isMentioned }) => isMentioned)).toEqual([true, false, false]);
});

test("a word inside another mentions nothing, and one change to many resources is one line", () => {
  const crds = ["ports", "berths"].map((name) => ({
    ...{
      crd: `${name}.example.org`,
      version: "v1",
      path: "status.id",
      severity: "breaking",
      message: "It is shorter.",
    },
  }));
  const upgrade = upgradeOf({ crds, rbac: [], workloads: [], unreadable: [] }, [
    { text: "Support a status ID" },
    { text: "Port: a valid status" },
  ]);
  expect(notesMarkdown({ to, sections: [], upgrade })).toContain(
    "no note mentions\n\n- `status.id` of `ports` and `berths` in `example.org/v1`: It is shorter.",
  );
});

test("a branch's version names no original, a topic in brackets stays, and no action is no action", () => {
  expect([originalIn("", "wes/backport-4-18"), originalIn("", "harbour/backport-4-to-main")]).toEqual([undefined, 4]);
  const [{ entries }] = sectionsOf([change("[IPv6] Support it"), change("x", noted("No action required."))], []);
  expect(entries).toMatchObject([{ text: "[IPv6] Support it" }, { needsAction: false }]);
});

test("a number that isn't this repository's pull request credits nobody", () => {
  const pull = { title: "Another", body: "", author: "otto", labels: [], head: "b" };
  expect(withPull(change("Theirs", { head: "a" }), pull)).toMatchObject({ title: "Theirs", number: undefined });
  expect(withOriginal(change("Fix it", { original: 12 }), undefined).original).toBeUndefined();
});

test("a note stays text, and a long release is cut to fit with a word of it", () => {
  const hostile = change("x", noted("<img src=x> @mira\n# Loud\n\n[here](https://a.test)"));
  expect(notesMarkdown({ to, sections: sectionsOf([hostile], []) })).not.toMatch(
    /[^\\]<img|@mira|\n# Loud|[^\\]\[here/,
  );
  const cut = notesMarkdown({ to, sections: sectionsOf(Array(500).fill(change("Add a tide")), []) }, 3000);
  expect([Buffer.byteLength(cut) <= 3000, /and \d+ more/.test(cut)]).toEqual([true, true]);
});
