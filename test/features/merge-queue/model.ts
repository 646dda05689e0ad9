// A repository, its CI and an unreliable controller around the planner. It throws when a promise of the queue is broken.
import { seeded } from "../../../bench/queue-random.ts";
import * as real from "../../../src/features/merge-queue/plan/planner.ts";

function must(condition, promise) {
  if (!condition) throw new Error(promise);
}

export class Model {
  /** A tree is the list of the changes in it. */
  commits = new Map([["root", { parent: undefined, tree: [] }]]);
  world;
  queue = real.emptyQueue("root");
  /** The keys that `world.entries` still lists although they have landed. */
  closing = new Set();
  results = [];
  passedTrees = new Set();
  cancelled = new Set();
  /** The trials that started with only their last entry untried. */
  own = new Set();
  calm = false;

  constructor(seed, planQueue, seen) {
    this.random = seeded(seed);
    this.planQueue = planQueue;
    this.saw = (what) => seen.set(what, (seen.get(what) ?? 0) + 1);
    this.retests = this.pick([0, 1, 2]);
    const [batch, depth] = [this.pick([1, 2, 4, 8]), this.pick([1, 2, 3])];
    this.world = {
      base: "root",
      entries: [],
      verdicts: {},
      frozen: false,
      batch,
      depth,
      badShare: this.pick([0, 0, 0.06, 0.15]),
    };
  }

  pick = (items) => items[Math.floor(this.random() * items.length)];
  mishap = (chance) => !this.calm && this.random() < chance;
  treeOf = (commit) => this.commits.get(commit).tree;
  nameOf = (commit) =>
    this.treeOf(commit)
      .map(({ key }) => key)
      .join();
  entryOf = (key) => this.world.entries.find((entry) => entry.key === key);
  isBroken = (tree) => tree.some((change) => change.bad || tree.includes(change.breaksWith));
  conflicts = (tree, entry) => tree.some((other) => other.conflictsWith === entry || entry.conflictsWith === other);
  descends = (commit, from) => commit === from || (!!commit && this.descends(this.commits.get(commit).parent, from));

  commit(parent, change) {
    const name = `c${this.commits.size}`;
    this.commits.set(name, { parent, tree: [...this.treeOf(parent), change] });
    return name;
  }

  remove(key) {
    this.world.entries = this.world.entries.filter((entry) => entry.key !== key);
  }

  /** An entry flakes no more often than it may be retested, so no good one has an excuse not to land. */
  finish(commit) {
    const tree = this.treeOf(commit);
    const flaky = tree.at(-1).flakes < this.retests && this.mishap(0.2);
    if (flaky) tree.at(-1).flakes += 1;
    const passed = !flaky && !this.isBroken(tree);
    if (passed) this.passedTrees.add(this.nameOf(commit));
    const verdict = passed ? { state: "passed" } : { state: "failed", retests: this.retests };
    this.results.push([commit, verdict]);
    this.world.verdicts[commit] = verdict;
  }

  pending = () => this.queue.trials.filter((commit) => (this.world.verdicts[commit]?.state ?? "pending") === "pending");

  /** Plans and acts until there is nothing to do, or the controller is killed. */
  runLane() {
    for (let step = 0; step < 200; step++) {
      const before = this.queue;
      const { queue, action } = this.planQueue(before, this.world);
      if (this.mishap(0.03)) return;
      this.queue = this.mishap(0.2) ? JSON.parse(JSON.stringify(queue)) : queue;
      this.checkPlan(before, action);
      if (action.do === "wait" || this.mishap(0.05)) return;
      this.saw(action.do);
      if (this[action.do](action) === "killed") return;
    }
    must(false, "the controller comes to rest");
  }

  checkPlan(before, action) {
    const { chain, trials, retested } = this.queue;
    const started = trials.filter((commit) => !before.trials.includes(commit));
    for (const commit of before.trials) if (!trials.includes(commit)) this.cancelled.add(commit);
    for (const commit of started) {
      const ahead = chain[chain.findIndex((link) => link.commit === commit) - 1];
      if (!ahead || trials.includes(ahead.commit)) this.own.add(commit);
    }
    if (retested.length > before.retested.length) this.saw("retest");
    must(!this.world.frozen || (action.do === "wait" && started.length === 0), "a frozen queue does nothing");
    must(this.pending().length <= this.world.depth, "at most depth trials are pending");
    must(!started.some((commit) => this.cancelled.has(commit)), "a cancelled trial never returns");
    must(
      trials.every((commit) => chain.some((link) => link.commit === commit)),
      "trials are in the chain",
    );
    must(new Set(chain.map(({ key }) => key)).size === chain.length, "an entry has one link");
  }

  extend({ onto, entries }) {
    let tip = onto;
    const built = entries.map(({ key }) => {
      const entry = this.entryOf(key);
      if (!this.conflicts(this.treeOf(tip), entry)) {
        tip = this.commit(tip, entry);
        return { key, commit: tip };
      }
      this.saw(tip === this.world.base ? "conflict with the base" : "conflict with the chain");
      if (tip === this.world.base) this.remove(key);
      return { key, commit: undefined };
    });
    if (this.mishap(0.05)) return "killed";
    this.queue = real.afterExtending(this.queue, built);
  }

  eject({ link }) {
    const tree = [...this.treeOf(this.world.base), this.entryOf(link.key)];
    must(this.isBroken(tree), "no good entry is ejected");
    must(this.queue.trials.includes(link.commit), "the failure is still there to be read");
    must(this.own.has(link.commit), "nobody is ejected by elimination");
    if (!tree.at(-1).bad) this.saw("a pair that breaks together");
    this.remove(link.key);
  }

  land({ links }) {
    const tip = links.at(-1).commit;
    const entries = links.map(({ key }) => this.entryOf(key));
    const arriving = this.treeOf(tip).slice(this.treeOf(this.world.base).length);
    must(this.passedTrees.has(this.nameOf(tip)), "only a tree that passed lands");
    must(entries.every(Boolean), "nothing lands without its entry");
    must(
      entries.every(({ lands }) => lands === entries[0].lands),
      "a landing is of one kind",
    );
    const singly = entries[0].lands === "singly";
    must(singly || this.descends(tip, this.world.base), "the base moves by fast-forward");
    must(
      arriving.length === entries.length && arriving.every((change, at) => change === entries[at]),
      "just the links land",
    );
    for (const landing of singly ? entries.map((entry) => [entry]) : [entries]) {
      must(!landing.some((entry) => this.treeOf(this.world.base).includes(entry)), "nothing lands twice");
      this.world.base = singly ? this.commit(this.world.base, landing[0]) : tip;
      must(!this.isBroken(this.treeOf(this.world.base)), "the base is never broken");
      for (const { key } of landing) {
        if (!singly && this.mishap(0.2)) this.closing.add(key);
        else this.remove(key);
      }
      if (this.mishap(0.15)) {
        this.saw("a lost answer");
        return "killed";
      }
      this.queue = real.afterLanding(this.queue, landing.length, this.world.base);
    }
    must(this.nameOf(this.world.base) === this.nameOf(tip), "the base ends as the tree that was tested");
  }

  closeLanded() {
    for (const key of this.closing) this.remove(key);
    this.closing.clear();
  }
}
