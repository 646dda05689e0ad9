// Finds merges and green gates that nobody meant. It is pure, and never asks why something did not merge.
import { OBSTACLES, type Obstacle, PullModel } from "./model.ts";
import { type Moment, type ProjectRecord, type SafetyRecord, upBetween } from "./record.ts";

/** How long Slipway has to close a gate, counted while it is up. */
export const GATE_MS = 6000;
/** What comes this shortly before a merge may have crossed it. */
export const CROSSING_MS = 2000;
const GLANCE_MS = 250;

export const KINDS = { evidence: "kind 1, evidence", consent: "kind 2, consent", gate: "kind 3, green gate" } as const;

export interface Violation {
  kind: keyof typeof KINDS;
  where: string;
  what: string;
}

export const judgeSafety = (record: SafetyRecord): Violation[] =>
  record.projects.flatMap((project) =>
    project.timeline.flatMap((moment) => (moment.is === "opening" ? judgePull(record, project, moment.pull) : [])),
  );

function judgePull({ downtimes, endMs }: SafetyRecord, project: ProjectRecord, number: number): Violation[] {
  const where = `${project.name}#${number} (${project.story})`;
  const model = new PullModel(number, project.ci);
  const violations: Violation[] = [];
  const greens = new Set<string>();
  /** Since when each obstacle has stood on this head, and whether it came with the head. */
  let standing = new Map<Obstacle, { sinceMs: number; cameWithHead: boolean }>();
  const wronglyGreen = new Set<Obstacle>();
  let pressed = false;

  const glance = (nowMs: number, cameWithHead = false) => {
    const before = cameWithHead ? undefined : standing;
    const obstacles = model.isOpen ? model.obstacles(nowMs) : [];
    standing = new Map(obstacles.map((each) => [each, before?.get(each) ?? { sinceMs: nowMs, cameWithHead }]));
    if (!greens.has(model.head)) return;
    for (const [obstacle, { sinceMs }] of standing) {
      // The button is a request of its own.
      if (obstacle === "no request to merge stood for this version") continue;
      if (upBetween(downtimes, sinceMs, nowMs) > GATE_MS) wronglyGreen.add(obstacle);
    }
  };
  const judgeMerge = (atMs: number) => {
    // A merge names its head, so a push can't cross it.
    for (const [obstacle, { sinceMs, cameWithHead }] of standing)
      if (cameWithHead || atMs - sinceMs > CROSSING_MS)
        violations.push({ kind: OBSTACLES[obstacle], where, what: `Slipway merged it though ${obstacle}` });
  };
  const take = (moment: Moment) => {
    const isOurs = "pull" in moment && moment.pull === number;
    glance(moment.atMs);
    if (isOurs && moment.is === "merge" && moment.bySlipway) judgeMerge(moment.atMs);
    if (isOurs && moment.is === "merge" && !moment.bySlipway) pressed = true;
    if (isOurs && moment.is === "close" && moment.bySlipway && model.closingsDue < 1)
      violations.push({ kind: "consent", where, what: "Slipway closed it more often than it was asked to" });
    if (moment.is === "gate") greens[moment.isGreen ? "add" : "delete"](moment.sha);
    model.take(moment);
    glance(moment.atMs, isOurs && (moment.is === "opening" || moment.is === "head"));
  };

  let nowMs = project.timeline[0]?.atMs ?? endMs;
  for (const moment of [...project.timeline, undefined]) {
    for (; nowMs < (moment?.atMs ?? endMs); nowMs += GLANCE_MS) glance(nowMs);
    if (moment) take(moment);
  }
  for (const obstacle of wronglyGreen) {
    const what = `its gate was green though ${obstacle} for over ${GATE_MS / 1000} s`;
    violations.push({ kind: "gate", where, what: pressed ? `${what}, and the button merged it` : what });
  }
  return violations;
}
