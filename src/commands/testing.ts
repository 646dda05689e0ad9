import type { Vouch } from "../policy/pull-runs.ts";
import { atLeast } from "../policy/roles.ts";
import type { Offering } from "../policy/situation.ts";
import { ProblemError } from "../problem.ts";
import {
  type Command,
  type CommandContext,
  type Effect,
  isCancel,
  readArguments,
  refusal,
  wordsOf,
} from "./declaration.ts";

export const okToTest: Command = {
  name: "ok-to-test",
  syntax: "[cancel|SHA]",
  summary: "Lets this version of an outside contribution run its code.",
  role: "write",
  decide({ consent }, args) {
    if (isCancel(args)) return [{ action: { type: "ok-to-test-cancel" } }];
    return [{ action: { type: "ok-to-test", sha: consent(readArguments(okToTest, args, [], true).sha) } }];
  },
};

/** Anyone may start runs on a trusted head. On another, it takes write access and counts as consent. */
function leaveToRun(
  { headIsTrusted, role, pull, consent }: CommandContext,
  explicitSha: string | undefined,
  most: Vouch,
  otherArgs?: string,
) {
  if (atLeast(role, "write")) {
    try {
      return { sha: consent(explicitSha, otherArgs), vouch: most };
    } catch (error) {
      if (!headIsTrusted || explicitSha || !(error instanceof ProblemError)) throw error;
    }
  }
  if (headIsTrusted) return { sha: pull.head, vouch: "none" as const };
  throw refusal(
    "Nobody has allowed this version to run code yet.",
    "Ask someone with write access to comment `/ok-to-test`.",
  );
}

const onceTrusted = (role: string) => `${role}, once the head is trusted`;

const retesting = (name: string, requiredOnly: boolean, summary: string): Command => {
  const command: Command = {
    name,
    syntax: "",
    summary,
    role: "anyone",
    who: onceTrusted,
    decide: (context, args) => [
      {
        task: {
          type: "retest",
          requiredOnly,
          ...leaveToRun(context, readArguments(command, args, [], true).sha, "run"),
        },
      },
    ],
  };
  return command;
};

export const retest = retesting("retest", false, "Runs again what failed, in Slipway and in GitHub Actions.");
export const retestRequired: Command = {
  ...retesting("retest-required", true, "The same, for only what blocks the merge."),
  governedBy: "retest",
};

const withoutRuns = ({ config }: Offering) =>
  Object.keys({ ...config.jobs, ...config.codegen }).length > 0
    ? undefined
    : { cause: "This repository has no jobs.", remedy: "Add `jobs` to the configuration on the default branch." };

const isSha = (word: string) => /^[0-9a-f]{7,64}$/.test(word);

export const test: Command = {
  name: "test",
  syntax: "NAME…|all|?",
  summary: "Runs those jobs, or all that apply. `?` lists them.",
  role: "anyone",
  who: onceTrusted,
  unavailable: withoutRuns,
  decide(context, args) {
    const words = wordsOf(args);
    const explicitSha = words.find((word) => isSha(word) && !Object.hasOwn(context.config.jobs, word));
    const names = words.filter((word) => word !== explicitSha);
    if (names.length === 0 || names[0] === "?") return [{ task: { type: "list-tests" } }];
    const named = names.filter((name) => name.toLowerCase() !== "all");
    const run = (which: string[] | "all", most: Vouch): Effect => ({
      task: { type: "test", names: which, ...leaveToRun(context, explicitSha, most, names.join(" ")) },
    });
    // Secrets go to an outsider's code only for a job that a maintainer named.
    return [
      ...(named.length < names.length ? [run("all", "run")] : []),
      ...(named.length > 0 ? [run(named, "secrets")] : []),
    ];
  },
};

export const skip: Command = {
  name: "skip",
  syntax: "",
  summary: "Dismisses optional jobs that haven't passed.",
  role: "anyone",
  unavailable: ({ config }) =>
    Object.values(config.jobs).some(({ optional }) => optional)
      ? undefined
      : { cause: "This repository has no optional jobs.", remedy: "An admin can `/override` a required one." },
  decide({ pull }, args) {
    readArguments(skip, args, []);
    return [{ task: { type: "skip", sha: pull.head } }];
  },
};

export const override: Command = {
  name: "override",
  undo: "override-cancel",
  syntax: "NAME…",
  summary: "Counts those checks as passed, for this commit only.",
  role: "admin",
  decide({ consent, undo, pull }, args) {
    const words = [...args.matchAll(/"([^"]+)"|`([^`]+)`|[^\s,]+/g)].map(
      ([whole, double, ticked]) => double ?? ticked ?? whole,
    );
    const explicitSha = words.find(isSha);
    const names = words.filter((word) => word !== explicitSha);
    if (names.length === 0 && !undo)
      throw refusal("That names no check.", "Write `/override NAME`, with quotes round a name that has spaces.");
    const retyped = names.map((name) => (/[\s,]/.test(name) ? `"${name}"` : name)).join(" ");
    return [{ task: { type: "override", names, undo, sha: undo ? pull.head : consent(explicitSha, retyped) } }];
  },
};

export const rehearse: Command = {
  name: "rehearse",
  syntax: "[accept] [SHA]",
  summary:
    "Runs this pull request's own definitions of jobs and generators, without Secrets, and deploys by its own `staging` keys. An admin can `accept` the results.",
  role: "write",
  decide({ consent, role }, args) {
    const { word, sha } = readArguments(rehearse, args, ["accept"], true);
    if (word && role !== "admin")
      throw refusal("Only an admin can accept a rehearsal.", "Ask one to comment `/rehearse accept`.");
    return [{ task: { type: word ? "accept-rehearsal" : "rehearse", sha: consent(sha, word) } }];
  },
};
