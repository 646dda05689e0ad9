import { expect, test } from "vitest";
import { commitRules, MAX_COMMITS, summaryOf } from "../../../src/features/commits/plan/rules.ts";
import { CONFIG_SCHEMA } from "../../../src/jobs/features.ts";
import { commitMessage } from "../../../src/policy/regenerate.ts";

const SHA = "c".repeat(40);
const BOT = { name: "slipway[bot]", email: "slipway[bot]@users.noreply.github.com" };
const REFUSING = { refuse: ["closing-keywords", "mentions", "fixups"] };

function judge(rules, messages, { parents = ["a"], ...pull } = {}) {
  const state = {
    config: CONFIG_SCHEMA.parse({ commits: rules }),
    app: { login: BOT.name },
    pull: { title: "Mend it", author: "wes", ...pull },
    contents: { comparison: { mergeBase: "a".repeat(40) } },
  };
  const commits = messages.map((message) => summaryOf({ sha: SHA, parents, message }));
  const { blockers, labels } = commitRules(state, { commits, exempt: [] });
  const shown = Object.keys(labels?.mirrored ?? {}).filter((name) => labels.mirrored[name]);
  return { causes: blockers.map(({ cause }) => cause), shown };
}

test.each([
  ["Mend it\n\nFixes #12", "Fixes #12"],
  ["CLOSES: harbour/tide.go#3", "CLOSES: harbour/tide.go#3"],
  ["resolved https://github.com/harbour/tide/issues/4", "resolved https://github.com/harbour/tide/issues/4"],
  ["Mend it (thanks, @olga)", "@olga"],
  ["amend! Mend it", "amend!"],
])("%j is refused for %s", (message, words) => {
  expect(judge(REFUSING, [message])).toEqual({
    causes: [expect.stringContaining(`\`ccccccc\` (\`${words}\`)`)],
    shown: ["do-not-merge/invalid-commit-message"],
  });
});

test.each([
  "Mend the prefix #12 asked about",
  "Fix the tide (#12)",
  "Use tool@v2, as https://example.org/@olga suggests\n\nCo-authored-by: Olga <olga@example.org>",
  "Explain\n\nfixup! starts such a commit",
])("%j is fine", (message) => expect(judge(REFUSING, [message])).toEqual({ causes: [], shown: [] }));

test("only what the repository names is refused, in the title too", () => {
  const { causes } = judge({ refuse: "closing-keywords" }, ["fixup! Ask @olga"], { title: "Fix #1 for @olga" });
  expect(causes).toEqual(["Its title would close an issue (`Fix #1`)."]);
});

test.each([
  ["Mend it\n\nsigned-off-by: Wes <wes@example.org>", {}, "yes"],
  ["Merge main", { parents: ["a", "b"] }, "yes"],
  ["Mend it, Signed-off-by: Wes", {}, "no"],
  ["Mend it\n\nSigned-off-by:\nWes", {}, "no"],
])("the sign-off of %j with %j: %s", (message, facts, verdict) => {
  const { causes, shown } = judge({ signOff: true }, [message], facts);
  expect([shown, causes.length]).toEqual([[`dco-signoff: ${verdict}`], verdict === "no" ? 1 : 0]);
});

test("Slipway's own commits pass, and nobody else's by looking like them", () => {
  const rules = { ...REFUSING, signOff: true };
  const picked = `Mend it\n\nFixes #12\n\n(cherry picked from commit ${SHA})`;
  expect(judge(rules, [commitMessage(SHA, ["api"], "wes", BOT)]).causes).toEqual([]);
  expect(judge(rules, [picked], { author: BOT.name }).causes).toEqual([]);
  expect(judge(rules, [picked]).causes).toHaveLength(2);
  expect(judge(rules, ["Added by hand"], { author: BOT.name }).causes).toHaveLength(1);
});

test("a list of commits that is cut short blocks, and shows no verdict", () => {
  const messages = Array(MAX_COMMITS + 1).fill("Mend it\n\nSigned-off-by: Wes <wes@example.org>");
  expect(judge({ signOff: true }, messages)).toEqual({
    causes: [expect.stringContaining("more than 2000")],
    shown: [],
  });
});
