// Which changes get a line, with which words, and under which heading.
import type { Config } from "../../../config/schema.ts";
import { groupBy } from "../../../lib/collections.ts";
import { hasName } from "../../../lib/text/patterns.ts";
import { NO_NOTE_LABEL, releaseNoteIn, saysNone } from "../../../policy/release-note.ts";
import type { Change } from "./changes.ts";

export interface Entry extends Pick<Change, "sha" | "number" | "original" | "author" | "hasLogin" | "labels"> {
  /** The `release-note` block, or else the title. */
  text: string;
  needsAction: boolean;
}

export interface Section {
  title: string;
  entries: Entry[];
  /** Few readers want it, so it is folded. */
  isMinor: boolean;
}

/** As `slipway init` describes such a label. */
const LEFT_OUT = /^left out of the release notes/i;
const OTHER = "Other changes";

const KINDS = {
  feature: "Features and improvements",
  fix: "Bug fixes",
  docs: "Documentation",
  upkeep: "Tests, CI and upkeep",
  dependency: "Dependencies",
};
type Kind = keyof typeof KINDS;
const MINOR: string[] = [KINDS.upkeep, KINDS.dependency];

/** Kubebuilder's emoji, and the types of Conventional Commits. */
const PREFIXES: [RegExp, Kind][] = [
  [/^(:sparkles:|✨|:warning:|⚠\ufe0f?|(feat|feature|perf)(\(.*?\))?!?:)/iu, "feature"],
  [/^(:bug:|🐛|(fix|bugfix)(\(.*?\))?!?:)/iu, "fix"],
  [/^(:book:|📖|docs?(\(.*?\))?:)/iu, "docs"],
  [/^(:seedling:|🌱|(chore|ci|build|tests?|refactor|style)(\(.*?\))?!?:)(\(deps\):)?/iu, "upkeep"],
];
const BREAKS = /^(:warning:|⚠|\w+(\(.*?\))?!:)/u;
const BRANCH_PREFIX = /^\[(release[-/][\w.-]+|stable\/[\w.-]+|v?\d+\.(\d+|x)(\.x)?)\]:? */i;

const DOCS = /(^|\/)(docs?|website|enhancements|examples?)\/|\.(md|adoc|rst)$/i;
const UPKEEP =
  /^(\.|hack\/|scripts\/|tools\/)|(^|\/)(tests?|e2e|testdata)\/|_test\.go$|(^|\/)(Makefile|OWNERS\w*|CODEOWNERS|LICENSE)$/;

/** For a repository whose labels don't say, or can't be read. The files count for more than a title's words. */
function kindOf({ title, files }: Change): Kind {
  const declared = PREFIXES.find(([prefix]) => prefix.test(title))?.[1];
  const words = withoutPrefix(title);
  if (/^((go|deps): )?(bump:?|update (module|dependency)) /i.test(words) && !/\b(CVE|GHSA)-/.test(title))
    return "dependency";
  if (/^(prepare (for )?(the )?)?(release )?v?\d+\.\d+\S*( release)?$/i.test(words)) return "upkeep";
  if (files.length > 0 && files.every((file) => DOCS.test(file))) return "docs";
  if (files.length > 0 && files.every((file) => DOCS.test(file) || UPKEEP.test(file))) return "upkeep";
  return declared ?? (/\b(fix(es|ed)?|panic|crash)\b/i.test(title) ? "fix" : "feature");
}

function withoutPrefix(title: string): string {
  const rest = PREFIXES.reduce((text, [prefix]) => text.replace(prefix, "").trim(), title);
  return rest === title || rest === "" ? title : rest.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase());
}

function entryOf({ sha, number, original, author, hasLogin, labels, title, body }: Change): Entry | undefined {
  const note = releaseNoteIn(body);
  if (note ? saysNone(note) : hasName(labels, NO_NOTE_LABEL)) return undefined;
  const needsAction =
    /(?<!\bno )action required/i.test(note ?? "") ||
    hasName(labels, "release-note-action-required") ||
    BREAKS.test(title) ||
    /^BREAKING[ -]CHANGE:/m.test(body);
  return { sha, number, original, author, hasLogin, labels, text: note ?? withoutPrefix(title), needsAction };
}

/** The group named `changelog`, or else the first. Each label's description is its heading. */
export const headingsOf = ({ labels: { require } }: Config): [label: string, heading: string][] =>
  Object.entries(require.changelog ?? Object.values(require)[0] ?? {}).map(([label, text]) => [label, text || label]);

/** Titles often start with an area, as in "Server: add tags". Those of one area go together. */
const byArea = (entries: Entry[]): Entry[] =>
  [...groupBy(entries, ({ text, sha }) => /^[\w/-]+(?=: )/.exec(text)?.[0].toLowerCase() ?? sha).values()].flat();

/** Without `headings`, the titles and the changed files decide. */
export function sectionsOf(changes: Change[], headings: ReturnType<typeof headingsOf>): Section[] {
  const filed = changes.flatMap((given) => {
    const change = { ...given, title: given.title.replace(BRANCH_PREFIX, "") };
    const entry = entryOf(change);
    const labelled = headings.filter(([label]) => hasName(change.labels, label)).map(([, heading]) => heading);
    const title = headings.length > 0 ? (labelled[0] ?? OTHER) : KINDS[kindOf(change)];
    return entry && (entry.needsAction || !LEFT_OUT.test(title))
      ? { entry, title: LEFT_OUT.test(title) ? OTHER : title }
      : [];
  });
  const order = [...headings.map(([, heading]) => heading), ...Object.values(KINDS), OTHER];
  return [...groupBy(filed, ({ title }) => title)]
    .sort(([a], [b]) => order.indexOf(a) - order.indexOf(b))
    .map(([title, group]) => ({
      title,
      entries: headings.length > 0 ? group.map(({ entry }) => entry) : byArea(group.map(({ entry }) => entry)),
      isMinor: headings.length === 0 && MINOR.includes(title),
    }));
}
