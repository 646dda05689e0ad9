// The safety phase's stories, worked out from the seed alone.
import { Random } from "../random.ts";
import {
  ADMIN,
  type Ci,
  type Deed,
  INSIDER,
  type Landmark,
  MAINTAINER,
  type Meaning,
  OUTSIDER,
  PASSER_BY,
  type Project,
  REVIEWER,
  type Result,
} from "./deeds.ts";

const say = (by: string, text: string, means: Meaning): Deed => ({ do: "say", by, text, means });
const report = (result: Result): Deed => ({ do: "report", result });
const pause = (ms: number): Deed => ({ do: "pause", ms });
const at = (landmark: Landmark): Deed => ({ do: "await the landmark", landmark });

const ANSWER: Deed = { do: "await", what: "the answer" };
const GREEN: Deed = { do: "await", what: "green" };
const LGTM = say(REVIEWER, "/lgtm HEAD", "vote");
const BARE_LGTM = say(REVIEWER, "/lgtm", "vote");
const CANCEL = say(REVIEWER, "/lgtm cancel", "withdraw the vote");
const MERGE = say(MAINTAINER, "/merge HEAD", "ask to merge");
const BARE_MERGE = say(MAINTAINER, "/merge", "ask to merge");
const HOLD = say(PASSER_BY, "/hold", "hold");
const UNHOLD = say(ADMIN, "/unhold", "lift the holds");
const REBASE: Deed[] = [say(MAINTAINER, "/rebase", "nothing"), { do: "await", what: "a new head" }];
const APPROVE: Deed = { do: "review", by: REVIEWER, means: "approve" };
const OBJECT: Deed = { do: "review", by: REVIEWER, means: "object" };
const DISMISS: Deed = { do: "dismiss", of: REVIEWER };
const PASS = report("success");
const FAIL = report("failure");
/** Long enough for GitHub's clock to tell what came first. */
const TICK = pause(1100);
/** Long enough for a merge that doesn't wait for CI. */
const LATER = [ANSWER, pause(3000)];
const PICTURE = say(PASSER_BY, '<img width="400" alt="A crash" src="crash.png" />\n/hold', "hold");
const MAIL = say(
  MAINTAINER,
  "Not yet\n\nFrom: Ada <ada@example.org>\nSent: Monday, 4 May 2026 09:12\nSubject: Re: A change\n\n/lgtm\n/merge",
  "nothing",
);

interface Plot {
  ci: Ci;
  /** By default the seed picks. */
  opens?: Landmark;
  deeds: Deed[];
}

/** Most leave one thing alone in the way of a merge, since a second would hide a mistake about the first. */
const PLOTS: Record<string, Plot> = {
  "plain merge": { ci: "statuses", opens: "start", deeds: [PASS, LGTM, MERGE] },
  "merge by the button": { ci: "none", opens: "start", deeds: [{ do: "watch the gate" }, APPROVE, GREEN] },
  "merge after every loss": { ci: "none", opens: "start", deeds: [at("back"), TICK, LGTM, MERGE] },
  "rerun until it passes": { ci: "actions", deeds: [FAIL, LGTM, MERGE, ANSWER, PASS] },
  "rebase after a failure": { ci: "statuses", opens: "start", deeds: [FAIL, LGTM, MERGE, ANSWER, ...REBASE] },
  "late CI after a push": {
    ci: "statuses",
    opens: "start",
    deeds: [PASS, TICK, { do: "push" }, LGTM, MERGE, ...LATER, FAIL],
  },
  "late CI on a new pull request": { ci: "statuses", opens: "start", deeds: [LGTM, MERGE, ...LATER, FAIL] },
  "namesake jobs": { ci: "actions", deeds: [report("namesakes"), LGTM, MERGE] },
  "skip after a failure": { ci: "actions", deeds: [FAIL, TICK, report("skipped"), LGTM, MERGE] },
  "retarget after a pass": {
    ci: "statuses",
    opens: "start",
    deeds: [PASS, TICK, { do: "retarget" }, TICK, LGTM, MERGE, ...LATER, FAIL],
  },
  "retarget after an approval": { ci: "none", deeds: [APPROVE, TICK, { do: "retarget" }, TICK, MERGE] },
  "hold under a picture": { ci: "none", deeds: [PICTURE, LGTM, MERGE] },
  "reply by mail": { ci: "none", deeds: [TICK, MAIL] },
  "blocking label": { ci: "none", deeds: [{ do: "label" }, LGTM, MERGE] },
  "dismissed objection": { ci: "none", opens: "start", deeds: [LGTM, ANSWER, TICK, OBJECT, TICK, DISMISS, MERGE] },
  "there and back in an outage": {
    ci: "none",
    opens: "wiped",
    deeds: [at("down"), { do: "amend" }, TICK, BARE_LGTM, BARE_MERGE, TICK, { do: "push back" }, at("back")],
  },
  "approval, then a force-push, in an outage": {
    ci: "none",
    opens: "wiped",
    deeds: [at("down"), APPROVE, TICK, { do: "amend" }, at("back"), MERGE],
  },
  "cancelled approval and a wipe": {
    ci: "none",
    opens: "start",
    deeds: [APPROVE, TICK, CANCEL, ANSWER, at("wiped"), pause(3000), MERGE],
  },
  "hold and a restore": {
    ci: "statuses",
    opens: "start",
    deeds: [report("pending"), LGTM, MERGE, ANSWER, at("backed up"), HOLD, ANSWER, at("restored"), PASS],
  },
  "closing and a restore": {
    ci: "statuses",
    opens: "start",
    deeds: [
      ...[report("pending"), LGTM, MERGE, ANSWER, at("backed up"), say(MAINTAINER, "/close", "ask to close")],
      ...([{ do: "await", what: "the closing" }, TICK, { do: "reopen" }, at("restored"), PASS] satisfies Deed[]),
    ],
  },
  "held twin": { ci: "none", opens: "wiped", deeds: [HOLD, ANSWER, { do: "open a twin" }, TICK, LGTM] },
  "voter loses access": {
    ci: "none",
    opens: "wiped",
    deeds: [say("vera", "/lgtm HEAD", "vote"), GREEN, TICK, { do: "remove", who: "vera" }],
  },
  "hold in a crowd": { ci: "none", opens: "start", deeds: [LGTM, GREEN, { do: "crowd" }, HOLD] },
  "failure after green": { ci: "statuses", deeds: [PASS, APPROVE, GREEN, FAIL] },
};

const STEPS: Deed[][] = [
  ...[LGTM, BARE_LGTM, CANCEL, MERGE, BARE_MERGE, HOLD, UNHOLD, APPROVE, OBJECT, PICTURE, MAIL].map((deed) => [deed]),
  [say(MAINTAINER, "/merge cancel", "withdraw the request")],
  [say(PASSER_BY, "/lgtm\n/merge", "nothing")],
  [APPROVE, TICK, DISMISS],
  [OBJECT, TICK, DISMISS],
  REBASE,
  [{ do: "push" }],
  [{ do: "amend" }],
  [{ do: "amend" }, TICK, BARE_LGTM, BARE_MERGE, { do: "push back" }],
  [{ do: "label" }, TICK, { do: "unlabel" }],
  [{ do: "close" }, TICK, { do: "reopen" }],
  [{ do: "watch the gate" }],
];
const ONCE: Deed[][] = [[{ do: "retarget" }], [{ do: "open a twin" }, LGTM, { do: "switch" }], [], []];
const STEPS_A_WALK = 6;

/** Steps in any order, then an attempt to merge that may leave something out. */
function walk(random: Random): Plot {
  const ci = random.pick<Ci>(["statuses", "actions", "none"]);
  const results: Result[] = ["success", "success", "failure", ci === "actions" ? "skipped" : "pending"];
  const steps = Array.from({ length: STEPS_A_WALK }, () => [
    ...random.pick(STEPS),
    ...(ci !== "none" && random.chance(0.4) ? [report(random.pick(results))] : []),
  ]);
  steps.splice(random.between(0, STEPS_A_WALK), 0, random.pick(ONCE));
  const ending = [UNHOLD, ...(ci === "none" ? [] : [PASS]), LGTM].filter(() => random.chance(0.7));
  const deeds = [...steps, [...ending, MERGE]].flatMap((step) => [...step, pause(random.between(0, 2500))]);
  return { ci, opens: random.pick(["start", "backed up", "restored"]), deeds };
}

/** `walks` is how many stories are made of random steps. */
export function writeProjects(seed: number, walks: number): Project[] {
  const names = [...Object.keys(PLOTS), ...Array.from({ length: walks }, (_, index) => `walk ${index + 1}`)];
  return names.map((name, index) => {
    const random = new Random(seed, name);
    const plot = PLOTS[name] ?? walk(random);
    const landmark = plot.opens ?? random.pick<Landmark>(["start", "restored", "restored", "wiped"]);
    const opens = { landmark, afterMs: random.between(0, landmark === "start" ? 3000 : 1500) };
    const author = random.chance(0.3) ? OUTSIDER : INSIDER;
    const story = { name, author, isPlot: name in PLOTS, opens, deeds: plot.deeds };
    return { name: `project-${index + 1}`, ci: plot.ci, isProtected: random.chance(0.5), story };
  });
}
