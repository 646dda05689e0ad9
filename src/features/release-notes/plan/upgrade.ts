// What an administrator must know before upgrading, from the review of the two releases.
import type { CrdFinding, ReviewReport } from "../../../manifests/findings.ts";
import type { Entry } from "./sections.ts";

export interface Upgrade extends Pick<ReviewReport, "workloads" | "unreadable"> {
  /** `isMentioned`: some note or title names the resource and the field. */
  breaking: (CrdFinding & { isMentioned: boolean })[];
  migrations: CrdFinding[];
  permissions: ReviewReport["rbac"];
}

const MIGRATIONS = ["storage-version-changed", "stored-version-removed"];

const MAX_WORDS = 4;

/** People write `hostID` as "host ID". Gives each run of words that spells one of the names, as its first and last. */
function spellings(words: string[], names: string[]): [first: number, last: number][] {
  const wanted = names.map((name) => name.toLowerCase().replace(/[^a-z\d]/g, ""));
  return words.flatMap((_, first) =>
    Array.from({ length: MAX_WORDS }, (_, more): [number, number] => [first, first + more]).filter(([, last]) =>
      wanted.includes(words.slice(first, last + 1).join("")),
    ),
  );
}

/** A note is cut at about this length where it is shown. */
const wordsOf = ({ text }: Entry): string[] =>
  text
    .slice(0, 3000)
    .toLowerCase()
    .match(/[a-z\d]+/g) ?? [];

function mentions(words: string[], { crd, version, path }: CrdFinding): boolean {
  const [plural = ""] = crd.split(".");
  const [resource] = spellings(words, [plural, plural.slice(0, -1), plural.slice(0, -2), plural.replace(/ies$/, "y")]);
  // A field may have its resource's name.
  const rest = resource ? words.toSpliced(resource[0], resource[1] - resource[0] + 1) : words;
  const names = (name: string) => spellings(rest, [name]).length > 0;
  // Nothing but a version is called `v1beta1`.
  if (!path) return names(version) && (resource !== undefined || /alpha|beta/.test(version));
  const steps = path.replace(/\[.*?\]|\.\*/g, "").split(".");
  // A field such as `id` or `name` is too common to stand for itself.
  return resource !== undefined && steps.slice((steps.at(-1)?.length ?? 0) > 4 ? -1 : -2).every(names);
}

export const upgradeOf = ({ crds, rbac, workloads, unreadable }: ReviewReport, entries: Entry[]): Upgrade => ({
  breaking: crds
    .filter(({ severity }) => severity === "breaking")
    .map((finding) => ({ ...finding, isMentioned: entries.some((entry) => mentions(wordsOf(entry), finding)) })),
  migrations: crds.filter(({ rule }) => MIGRATIONS.includes(rule)),
  permissions: rbac.filter(({ change }) => change === "gained"),
  workloads: workloads.filter(({ risk }) => risk === "high"),
  unreadable,
});
