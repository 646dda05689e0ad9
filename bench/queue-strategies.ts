// Merge queues on a simulated clock. Each yields once a CI duration, and takes from a backlog that never ends.
import { badShareOf, withResults } from "../src/features/merge-queue/plan/batch-size.ts";
import { afterExtending, afterLanding, emptyQueue, planQueue } from "../src/features/merge-queue/plan/planner.ts";
import type { CandidateResult } from "../src/features/merge-queue/plan/state.ts";
import type { QueueItem } from "../src/store/merge-queue-record.ts";

export interface Project {
  /** The next pull request of the backlog. */
  take(): number;
  /** Starts a run of the base with these merged. It counts even if nobody waits for its answer. */
  passes(pulls: number[]): boolean;
  merge(pulls: number[]): void;
  eject(pull: number): void;
  retests: number;
}

export type Strategy = (project: Project) => Generator<void, never>;

function fill(line: number[], length: number, project: Project): void {
  while (line.length < length) line.push(project.take());
}

/** Every strategy gets the same budget: this counts a failure, and ejects once the retests are spent. */
function ejector(project: Project): (pull: number) => boolean {
  const failures = new Map<number, number>();
  return (pull) => {
    const before = failures.get(pull) ?? 0;
    failures.set(pull, before + 1);
    if (before >= project.retests) project.eject(pull);
    return before >= project.retests;
  };
}

/** One run for each of the first `depth` prefixes. At depth 1 this is a serial queue. */
export const train = (depth: number): Strategy =>
  function* (project) {
    const ejects = ejector(project);
    const line: number[] = [];
    for (;;) {
      fill(line, depth, project);
      const results = line.map((_, index) => project.passes(line.slice(0, index + 1)));
      yield;
      project.merge(line.splice(0, results.lastIndexOf(true) + 1));
      if (line[0] !== undefined && ejects(line[0])) line.shift();
    }
  };

/** One batch at a time. Both halves of one that fails are tested again. */
export const bors = (size: number): Strategy =>
  function* (project) {
    const ejects = ejector(project);
    const batches: number[][] = [];
    for (;;) {
      const batch = batches.shift() ?? Array.from({ length: size }, () => project.take());
      const passed = project.passes(batch);
      yield;
      const half = Math.floor(batch.length / 2);
      if (passed) project.merge(batch);
      else if (half > 0) batches.unshift(batch.slice(0, half), batch.slice(half));
      else if (!batch.every(ejects)) batches.unshift(batch);
    }
  };

/** The oldest as a batch, beside the very oldest alone. A batch that fails is never split. */
export const tide = (size: number): Strategy =>
  function* (project) {
    const ejects = ejector(project);
    const line: number[] = [];
    for (;;) {
      fill(line, size, project);
      const [all, first] = [project.passes(line), project.passes(line.slice(0, 1))];
      yield;
      if (all || first) project.merge(line.splice(0, all ? size : 1));
      else if (line.slice(0, 1).every(ejects)) line.shift();
    }
  };

export const slipway = (batch: number, depth: number): Strategy =>
  function* (project) {
    let queue = emptyQueue("base");
    let entries: QueueItem[] = [];
    let commits = 0;
    let failures: boolean[] = [];
    let verdicts: Record<string, CandidateResult> = {};
    const pullsOf = (links: { key: string }[]) => links.map(({ key }) => Number(key));
    for (;;) {
      while (entries.length < batch * depth) {
        const pull = project.take();
        entries.push({ key: String(pull), priority: false, since: pull, lands: "together" });
      }
      const plan = planQueue(queue, {
        base: queue.base,
        entries,
        verdicts,
        frozen: false,
        batch,
        depth,
        badShare: badShareOf(failures),
      });
      const { action } = plan;
      queue = plan.queue;
      if (action.do === "extend") {
        const built = action.entries.map(({ key }) => ({ key, commit: `c${commits++}` }));
        queue = afterExtending(queue, built);
      } else if (action.do === "land") {
        project.merge(pullsOf(action.links));
        failures = withResults(failures, ...action.links.map(() => false));
        entries = entries.filter(({ key }) => !action.links.some((link) => link.key === key));
        queue = afterLanding(queue, action.links.length, action.links.at(-1)?.commit ?? queue.base);
      } else if (action.do === "eject") {
        project.eject(Number(action.link.key));
        failures = withResults(failures, true);
        entries = entries.filter(({ key }) => key !== action.link.key);
      } else {
        const run = (commit: string): CandidateResult =>
          project.passes(pullsOf(queue.chain.slice(0, queue.chain.findIndex((link) => link.commit === commit) + 1)))
            ? { state: "passed" }
            : { state: "failed", retests: project.retests };
        verdicts = Object.fromEntries(queue.trials.map((commit) => [commit, verdicts[commit] ?? run(commit)]));
        yield;
      }
    }
  };
