// The whole review of two commits. It needs git, and Helm or kustomize where the change touches their files.

import { setImmediate as breathe } from "node:timers/promises";
import { type Blobs, filesChanged } from "../../git/contents.ts";
import { allFinished, unique } from "../../lib/collections.ts";
import { pathMatcher } from "../../lib/text/patterns.ts";
import type { ReviewReport } from "../../manifests/findings.ts";
import { openSnapshot } from "../shared/source-tree.ts";
import { assembleReport, comparePairs, contextWords, type Findings } from "./plan/findings.ts";
import { pairObjects, type Rendering } from "./plan/pairing.ts";
import {
  type Both,
  bySide,
  isEmpty,
  otherSide,
  planSources,
  remainder,
  type Scope,
  SIDES,
  type Side,
  type SourcePlan,
  valuesFilesOf,
} from "./plan/sources.ts";
import { type Readings, readSide, type SideRequest } from "./read-side.ts";

interface ReviewRequest extends Pick<SideRequest, "beforeRendering">, Pick<Blobs, "supply"> {
  /** An absolute path. */
  gitDir: string;
  /** A folder for throwaway checkouts. */
  scratch: string;
  /** The merge base. */
  base: string;
  head: string;
  values: Scope["values"];
  ignore: string[];
  /** Quicker, but two renderers then run at once, which a worker's memory doesn't allow for. */
  sidesAtOnce?: boolean;
}

export const emptyReport = (): ReviewReport => ({ rbac: [], crds: [], workloads: [], remarks: [], unreadable: [] });

function renderingOf(readings: Both<Readings>, key: string): Rendering {
  const wasManifest = (side: Side) => {
    const other = readings[otherSide(side)].get(key);
    return other?.text !== undefined && other.objects.length > 0;
  };
  return {
    file: (readings.head.get(key) ?? readings.base.get(key))?.file ?? key,
    ...bySide((side) => {
      const reading = readings[side].get(key) ?? { objects: [], excused: false };
      return reading.excused && reading.problems && !wasManifest(side) ? { objects: [], problems: [] } : reading;
    }),
  };
}

export async function reviewCommits(request: ReviewRequest): Promise<ReviewReport> {
  const { gitDir, scratch, supply, base, head } = request;
  const repository = { dir: gitDir, scratch, supply };
  const scope: Scope = { values: request.values, isIgnored: pathMatcher(request.ignore) };
  const changed = await filesChanged(gitDir, base, head);
  const [before, after] = await Promise.all([openSnapshot(repository, base), openSnapshot(repository, head)]);
  const snapshots = { base: before, head: after };
  const layouts = bySide((side) => snapshots[side].layout);
  const plan = planSources(layouts, changed, scope);
  if (isEmpty(plan)) return emptyReport();

  const read = (side: Side, { files, recipes }: SourcePlan, into: Readings) =>
    readSide(
      {
        snapshot: snapshots[side],
        files: files[side],
        recipes: recipes[side],
        isIgnored: scope.isIgnored,
        beforeRendering: request.beforeRendering,
        // The change itself may add or remove a values file. A file that neither side has is a mistake.
        valuesFiles: (chart) =>
          valuesFilesOf(scope, chart).filter((file) => layouts[side].has(file) || !layouts[otherSide(side)].has(file)),
      },
      into,
    );
  const readings = bySide((): Readings => new Map());
  if (request.sidesAtOnce) await allFinished(SIDES.map((side) => read(side, plan, readings[side])));
  else for (const side of SIDES) await read(side, plan, readings[side]);
  const affected = unique([...readings.head.keys(), ...readings.base.keys()]).map((key) => renderingOf(readings, key));
  let pairs = pairObjects(affected);

  const words = contextWords(pairs);
  if (words.length > 0) {
    const related = await after.manifestsMentioning(words, (path) => !scope.isIgnored(path));
    const all = new Map(readings.head);
    await read("head", remainder(planSources(layouts, related, scope), plan), all);
    // The change doesn't affect these files, so one reading serves for both sides.
    const others = [...all]
      .filter(([key]) => !readings.head.has(key))
      .map(([, reading]) => ({ file: reading.file, base: reading, head: reading }));
    pairs = pairObjects([...affected, ...others.filter(({ head }) => !head.problems)]);
    // A rendering that was withheld may define a role that the change binds.
    affected.push(...others.filter(({ head }) => head.withheld));
  }

  const parts: Partial<Findings>[] = [];
  for (const part of comparePairs(pairs)) {
    parts.push(part);
    await breathe();
  }
  const cited = new Set(parts.flatMap((part) => Object.values(part).flatMap((list) => list.map(({ file }) => file))));
  const texts = await after.read([...cited].filter((file) => !readings.head.has(file)));
  return assembleReport(parts, affected, (file) => readings.head.get(file)?.text ?? texts.get(file));
}
