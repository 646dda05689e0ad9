// The facts of an open pull request, for tests of commands and the gate.
import { COMMANDS, CONFIG_SCHEMA } from "../../src/jobs/features.ts";
import { commandStateOf } from "../../src/policy/command-log.ts";
import { judgeMessage } from "../../src/policy/commands/judge.ts";
import { messageFrom } from "../../src/policy/commands/message.ts";

export const [OLD, HEAD] = ["a".repeat(40), "b".repeat(40)];
const roles = new Map(Object.entries({ ada: "admin", mira: "maintain", wes: "write", wanda: "write" }));

export function facts({ config = {}, pull = {}, commandLog = [], ...rest } = {}) {
  const subject = {
    title: "A change",
    author: "wes",
    state: "open",
    head: HEAD,
    labels: [],
    assignees: [],
    requestedReviewers: [],
    baseBranch: "main",
    baseRepo: { defaultBranch: "main" },
    ...pull,
  };
  return {
    commands: COMMANDS,
    pull: subject,
    subject,
    repoLabels: [],
    isOwner: () => false,
    contributions: [],
    config: CONFIG_SCHEMA.parse(config),
    configProblems: [],
    revision: { head: HEAD, equivalents: new Set([HEAD]), history: { sightings: [{ sha: HEAD, at: 10 }] } },
    roles,
    mergeMethods: ["merge"],
    commandState: commandStateOf(commandLog),
    recordedSince: 0,
    reviews: [],
    comparison: { changedFiles: ["one"], conflicts: [] },
    checks: [],
    requiredChecks: [],
    runs: [],
    waivers: [],
    notApplicable: [],
    labelMemory: { offered: [], placed: [] },
    doubts: [],
    ...rest,
  };
}

export const said = (author, body, id = 1) => messageFrom({ kind: "comment", id, at: 20 + id, author, body }, COMMANDS);
export const ledgerOf = (messages, start = []) =>
  messages.reduce((commandLog, message) => judgeMessage(message, facts(), commandLog).commandLog, start);
export const causes = (problems) => problems.map(({ cause }) => cause).join(" ");
