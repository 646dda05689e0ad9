import { expect, test } from "vitest";
import { badShareOf, withResults } from "../../../src/features/merge-queue/plan/batch-size.ts";
import {
  afterExtending,
  afterLanding,
  emptyQueue,
  placesIn,
  planQueue,
} from "../../../src/features/merge-queue/plan/planner.ts";

/** Entries are letters. A commit is named by its entry and by how often that has been built: `a1`, `a2`. */
function controller(settings = {}, conflicts = (_key, _onto) => false) {
  const world = { base: "base", entries: [], verdicts: {}, frozen: false, batch: 8, depth: 3, ...settings };
  const builds = {};
  let since = 0;
  const self = {
    world,
    queue: emptyQueue("base"),
    done: [],
    chain: () => self.queue.chain.map(({ commit }) => commit).join(" "),
    add(keys, more = {}) {
      for (const key of keys) world.entries.push({ key, priority: false, since: since++, lands: "together", ...more });
      return self.run();
    },
    drop(keys) {
      world.entries = world.entries.filter(({ key }) => !keys.includes(key));
    },
    report(verdicts) {
      Object.assign(world.verdicts, verdicts);
      return self.run();
    },
    /** Returns the trials once there is nothing more to do. */
    run() {
      const { queue, action } = planQueue(self.queue, world);
      expect(planQueue(JSON.parse(JSON.stringify(queue)), world)).toEqual({ queue, action });
      self.queue = queue;
      if (action.do === "wait") return queue.trials.join(" ");
      if (action.do === "extend") {
        const built = action.entries.map(({ key }) => {
          if (conflicts(key, action.onto)) return { key, commit: undefined };
          builds[key] = (builds[key] ?? 0) + 1;
          return { key, commit: key + builds[key] };
        });
        self.queue = afterExtending(queue, built);
        return self.run();
      }
      const links = action.links ?? [action.link];
      const keys = links.map(({ key }) => key).join("");
      self.done.push(`${action.do} ${keys}`);
      self.drop(keys);
      if (action.do === "land") {
        world.base = links.at(-1).commit + (queue.chain[0].lands === "singly" ? " squashed" : "");
        self.queue = afterLanding(queue, links.length, world.base);
      }
      return self.run();
    },
  };
  return self;
}

const passed = { state: "passed" };
const failed = { state: "failed", retests: 0 };

test("entries start at once while there is room, and the rest share the next batch", () => {
  const q = controller();
  expect([..."abcde"].map((key) => q.add(key))).toEqual(["a1", "a1 b1", "a1 b1 c1", "a1 b1 c1", "a1 b1 c1"]);
  expect(q.report({ b1: passed })).toBe("c1 e1");
  expect(q.done).toEqual(["land ab"]);
});

test("a red batch cancels what is stacked on it, lands its green prefix and loses only the culprit", () => {
  const q = controller({ batch: 4 });
  expect(q.add("abcdefgh")).toBe("d1 h1");
  expect(q.report({ d1: failed })).toBe("a1 b1 c1 d1");
  expect(q.report({ c1: failed })).toBe("a1 b1 c1");
  expect(q.done).toEqual([]);
  expect(q.report({ b1: passed })).toBe("g2 h2");
  expect(q.done).toEqual(["land ab", "eject c"]);
});

test.each([
  [3, "a1 b1 e1 h1"],
  [1, "d1 h1"],
])("at depth %i a red batch of eight is searched by %s", (depth, trials) => {
  const q = controller({ depth });
  q.add("abcdefgh");
  expect(q.report({ h1: failed })).toBe(trials);
});

test("a suspect is rebuilt alone until its retests are spent", () => {
  const q = controller({ batch: 1 });
  const flaky = { state: "failed", retests: 2 };
  q.add("ab");
  expect([q.report({ a1: flaky }), q.report({ a2: flaky }), q.report({ a3: flaky })]).toEqual(["a2", "a3", "b2"]);
  expect(q.done).toEqual(["eject a"]);
});

test("a failure that is run again and passes lands whole", () => {
  const q = controller({ batch: 4 });
  q.add("abcd");
  q.report({ d1: failed });
  expect(q.report({ d1: passed })).toBe("");
  expect(q.done).toEqual(["land abcd"]);
});

test.each([
  [passed, "land d"],
  [failed, "eject d"],
])("the last of a red batch whose others pass gets a run of its own: %j", (verdict, end) => {
  const q = controller({ batch: 4 });
  q.add("abcde");
  q.report({ d1: failed });
  expect([q.report({ c1: passed }), q.done]).toEqual(["d2", ["land abc"]]);
  expect([q.report({ d2: verdict }), q.done]).toEqual(["e2", ["land abc", end]]);
});

test.each([
  [0, 0, "h1 p1 x1"],
  [1, 9, "h1 p1 x1"],
  [30, 170, "a1 d1 j1"],
  [60, 140, "a1 b1 c1"],
])("after %i failures and %i landings, the trials are %s", (failures, landings, trials) => {
  const badShare = badShareOf(withResults([], ...Array(failures).fill(true), ...Array(landings).fill(false)));
  expect(controller({ badShare }).add("abcdefghijklmnopqrstuvwxyz")).toBe(trials);
});

test("a leaver rebuilds only what is behind it, and an outside push rebuilds all", () => {
  const q = controller();
  q.add("abcd");
  q.drop("c");
  expect([q.run(), q.chain()]).toEqual(["d2", "a1 b1 d2"]);
  q.world.base = "pushed";
  expect([q.run(), q.chain()]).toEqual(["d3", "a2 b2 d3"]);
});

test("a landing whose answer was lost is neither repeated nor rebuilt, though its entries linger", () => {
  const q = controller({ batch: 2 });
  q.add("abcd");
  q.world.base = "b1";
  expect([q.report({ b1: passed }), q.chain(), q.done]).toEqual(["d1", "c1 d1", []]);
});

test("priority displaces what is under test, but not a landing that is due, and age displaces nothing", () => {
  const q = controller({ batch: 1 });
  q.add("ab");
  expect(q.add("o", { since: -1 })).toBe("a1 b1 o1");
  q.world.verdicts.a1 = passed;
  expect([q.add("p", { priority: true }), q.done]).toEqual(["p1 o2 b2", ["land a"]]);
});

test("a freeze holds a pass and a newcomer until the thaw", () => {
  const q = controller();
  q.add("a");
  q.world.frozen = true;
  expect([q.report({ a1: passed }), q.add("b"), q.done]).toEqual(["a1", "a1", []]);
  q.world.frozen = false;
  expect([q.run(), q.done]).toEqual(["b1", ["land a"]]);
});

test("a conflict lets others by until what was ahead is gone, and then gets the bare base", () => {
  const q = controller({}, (key, onto) => key === "x" && onto !== q.world.base);
  q.add("a");
  expect(q.add("xb")).toBe("a1 b1");
  expect(placesIn(q.queue, q.world).get("x")).toMatchObject({ place: 3, setAside: true, rounds: 2 });
  q.report({ a1: passed });
  expect(q.add("c")).toBe("b1");
  expect([q.report({ b1: passed }), q.chain()]).toEqual(["c1", "x1 c1"]);
});

test("the kinds never share a batch or a landing, and a fast-forward waits for the squashes ahead of it", () => {
  const q = controller({ frozen: true });
  q.add("a");
  q.add("s", { lands: "singly" });
  q.add("b");
  q.add("t", { lands: "singly" });
  q.world.frozen = false;
  expect(q.run()).toBe("a1 s1");
  expect([q.report({ s1: passed }), q.done]).toEqual(["a1 s1", []]);
  expect([q.report({ a1: passed }), q.done]).toEqual(["b1 t1", ["land a", "land s"]]);
});

test("each entry knows its place, its companions and the rounds to go", () => {
  const q = controller({ batch: 2, depth: 2 });
  q.add("abcdefghi");
  const places = placesIn(q.queue, q.world);
  expect(places.get("c")).toEqual({ place: 3, companions: ["d"], testing: true, setAside: false, rounds: 1 });
  expect(places.get("e")).toEqual({ place: 5, companions: [], testing: false, setAside: false, rounds: 2 });
  expect([...places.values()].map(({ rounds }) => rounds)).toEqual([1, 1, 1, 1, 2, 2, 2, 2, 3]);
});
