// Compares every rendering that changed, and merges what they say into one report.
import { groupBy, unique } from "../../../lib/collections.ts";
import { compareCrds } from "../../../manifests/crds/index.ts";
import type { Located, Place, ReviewedObject, ReviewReport, Unreadable } from "../../../manifests/findings.ts";
import { isCrd, isCsv, isRbac, OPENSHIFT_RBAC_GROUP } from "../../../manifests/identity.ts";
import { RBAC_GROUP } from "../../../manifests/manifest.ts";
import { compareRbac } from "../../../manifests/rbac/index.ts";
import { compareWorkloads } from "../../../manifests/workloads/index.ts";
import { lineFinder } from "./lines.ts";
import type { Pair, Rendering } from "./pairing.ts";
import { SIDES, type Side } from "./sources.ts";

export type Findings = { [Key in Exclude<keyof ReviewReport, "unreadable">]: Located<ReviewReport[Key][number]>[] };

const MAX_DETAIL_CHARS = 500;

const sideOf = (pairs: Pair[], side: Side): ReviewedObject[] => pairs.flatMap((pair) => pair[side] ?? []);

function sharedFolders(a: string, b: string): number {
  const others = b.split("/");
  const index = a.split("/").findIndex((name, depth) => name !== others[depth]);
  return index < 0 ? others.length : index;
}

/** For each rendering that changed: its own objects, among the nearest version of every other object. */
function surroundings(pairs: Pair[]): Pair[][] {
  const numbers = new Map(pairs.map((pair, index) => [pair, index]));
  const versions = [...groupBy(pairs, ({ identity }) => identity).values()];
  const distinct = new Map<string, Pair[]>();
  for (const pair of pairs.filter(({ changed }) => changed)) {
    const { file } = pair.rendering;
    const nearness = ({ rendering }: Pair) => sharedFolders(rendering.file, file);
    const chosen = versions.flatMap((each) =>
      each.includes(pair) ? pair : each.reduce((best, other) => (nearness(other) > nearness(best) ? other : best)),
    );
    distinct.set(chosen.map((each) => numbers.get(each)).join(), chosen);
  }
  return [...distinct.values()];
}

/** Words that lead to the unchanged files that bear on these changes: roles, bindings, other copies and releases. */
export function contextWords(pairs: Pair[]): string[] {
  const words = pairs
    .filter(({ changed }) => changed)
    .flatMap(({ base, head, sample: { manifest } }) => {
      const releases = isCsv(manifest) && !base ? [manifest.kind] : [];
      if (isRbac(manifest)) return [RBAC_GROUP, OPENSHIFT_RBAC_GROUP, ...releases];
      const mayBeCopy = !(base && head) && (isCrd(manifest) || "spec" in manifest || "webhooks" in manifest);
      return mayBeCopy ? manifest.metadata.name : [];
    });
  return unique(words).filter((word) => /^\S+$/.test(word));
}

/** Yields in small steps, so that the caller can free the event loop in between. */
export function* comparePairs(pairs: Pair[]): Generator<Partial<Findings>> {
  for (const group of surroundings(pairs.filter(({ sample }) => isRbac(sample.manifest)))) {
    const { grants, remarks } = compareRbac(sideOf(group, "base"), sideOf(group, "head"));
    yield { rbac: grants, remarks };
  }
  for (const group of surroundings(pairs.filter(({ sample }) => !isCrd(sample.manifest)))) {
    yield { workloads: compareWorkloads(sideOf(group, "base"), sideOf(group, "head")) };
  }
  for (const pair of pairs.filter(({ changed, sample }) => changed && isCrd(sample.manifest))) {
    yield { crds: compareCrds(sideOf([pair], "base"), sideOf([pair], "head")) };
  }
}

function unreadableIn(rendering: Rendering): (Unreadable & { cause: string })[] {
  const all = SIDES.flatMap((side) =>
    (rendering[side].problems ?? []).map(({ cause, remedy, detail, missingFile }) => {
      const said = detail?.replace(/\s+/g, " ").replaceAll("`", "'").slice(0, MAX_DETAIL_CHARS);
      const reason = `${cause} ${remedy}${said ? ` (\`${said}\`)` : ""}`;
      return { file: rendering.file, side, reason, cause: missingFile ?? reason };
    }),
  );
  return [...groupBy(all, ({ reason }) => reason).values()].map(([first, second]) =>
    second ? { ...first, side: "both" } : first,
  );
}

/** Every kustomization that builds on a broken one fails too. The file that the reason names goes first. */
function oneForEachCause(renderings: Rendering[]): Unreadable[] {
  const all = renderings.flatMap(unreadableIn).sort((a, b) => compareText(a.file, b.file));
  return [...groupBy(all, ({ side, cause }) => `${side} ${cause}`).values()].map((alike) => {
    const { file, side, reason } = alike.find((each) => each.reason.includes(each.file)) ?? alike[0];
    const others = unique(alike.map((each) => each.file)).filter((each) => each !== file);
    return { file, side, reason, ...(others.length > 0 && { others }) };
  });
}

const ORDER: unknown[] = ["gained", "lost", "high", "normal", "breaking", "review", "advice"];
const compareText = (a: string, b: string): number => Number(a > b) - Number(a < b);

/** `textOf` gives a file as the head has it. Of equal findings the first is kept, so the plainest should lead. */
export function assembleReport(
  parts: Partial<Findings>[],
  renderings: Rendering[],
  textOf: (file: string) => string | undefined,
): ReviewReport {
  const findLine = lineFinder(textOf);
  const merge = <Finding extends Place & { reach?: string[] }>(findings: Located<Finding>[]): Finding[] => {
    const merged = new Map<string, Finding>();
    for (const { source, ...finding } of findings) {
      const { file: _file, line: _line, reach, ...content } = finding;
      const { change, risk, severity } = content as Record<string, unknown>;
      const key = JSON.stringify([[change, risk, severity].map((value) => ORDER.indexOf(value)), content]);
      const known = merged.get(key);
      if (known && reach) known.reach = unique([...(known.reach ?? []), ...reach]).sort();
      if (known) continue;
      const line = source?.side === "head" ? findLine(source.object, source.path) : undefined;
      merged.set(key, (line ? { ...finding, line } : finding) as unknown as Finding);
    }
    return [...merged].sort(([a], [b]) => compareText(a, b)).map(([, finding]) => finding);
  };
  return {
    rbac: merge(parts.flatMap(({ rbac = [] }) => rbac)),
    crds: merge(parts.flatMap(({ crds = [] }) => crds)),
    workloads: merge(parts.flatMap(({ workloads = [] }) => workloads)),
    remarks: merge(parts.flatMap(({ remarks = [] }) => remarks)),
    unreadable: oneForEachCause(renderings),
  };
}
