import type { Config } from "../config/schema.ts";
import { atLeast, type Role } from "../policy/roles.ts";
import type { Offering } from "../policy/situation.ts";
import { nearest } from "../text/nearest.ts";
import { ackReview } from "./ack-review.ts";
import { approve, autoCc } from "./approve.ts";
import { cherryPick } from "./cherry-pick.ts";
import type { AnyCommand } from "./declaration.ts";
import { help } from "./help.ts";
import { hold, unhold } from "./hold.ts";
import { jira } from "./jira.ts";
import { label, prefixCommand } from "./labels.ts";
import { lgtm } from "./lgtm.ts";
import { close, reopen, retitle } from "./lifecycle.ts";
import { merge } from "./merge.ts";
import type { Call } from "./parse.ts";
import { assign, cc } from "./people.ts";
import { freeze } from "./queue.ts";
import { rebase } from "./rebase.ts";
import { regenerate } from "./regenerate.ts";
import { deployStaging, pauseStaging, resumeStaging, stagingStatus, undeployStaging } from "./staging.ts";
import { okToTest, override, rehearse, retest, retestRequired, skip, test } from "./testing.ts";

/** In the order in which help lists them. */
export const COMMANDS: AnyCommand[] = [
  lgtm,
  approve,
  ackReview,
  hold,
  unhold,
  rebase,
  merge,
  freeze,
  test,
  retest,
  retestRequired,
  skip,
  override,
  rehearse,
  regenerate,
  okToTest,
  deployStaging,
  undeployStaging,
  pauseStaging,
  resumeStaging,
  stagingStatus,
  cc,
  autoCc,
  assign,
  label,
  retitle,
  close,
  reopen,
  cherryPick,
  jira,
  help,
];

export interface Resolved {
  command: AnyCommand;
  args: string;
  undo: boolean;
}

const spellingsOf = (commands: AnyCommand[]) =>
  new Map<string, Resolved>(
    commands.flatMap((command) => [
      ...Object.entries({ [command.name]: "", ...command.aliases }).map(
        ([name, args]) => [name, { command, args, undo: false }] as const,
      ),
      ...(command.undo ? [[command.undo, { command, args: "", undo: true }] as const] : []),
    ]),
  );

const SPELLINGS = spellingsOf(COMMANDS);

const prefixCommands = (config: Config | undefined): AnyCommand[] =>
  (config?.labels.prefixes ?? []).filter((prefix) => !SPELLINGS.has(prefix)).map(prefixCommand);

/** Finds the command that a call means. An alias may be two words long, as `/hold cancel` is. */
export function resolveCall({ name, args }: Call, config?: Config): Resolved | undefined {
  // What follows the second word is a remark.
  const [, second = ""] = /^([a-z]+)[.,:;!]?(?:\s|$)/i.exec(args) ?? [];
  const twoWords = SPELLINGS.get(`${name} ${second.toLowerCase()}`);
  if (twoWords) return twoWords;
  const spelling = SPELLINGS.get(name) ?? spellingsOf(prefixCommands(config)).get(name);
  return spelling && { ...spelling, args: `${spelling.args} ${args}`.trim() };
}

/** Other bots' commands that are one slip away from ours. */
const NOT_OURS = new Set([
  "release",
  "reset",
  "remove-help",
  "helm",
  "hole",
  "clone",
  "closed",
  "improve",
  "text",
  "best",
  "ship",
  "tests",
  "that",
  "than",
]);

/** The command that a mistyped one was probably meant to be. */
export function nearMiss(name: string): (Resolved & { name: string }) | undefined {
  if (NOT_OURS.has(name) || name.length < 4) return undefined;
  const within = name.length < 8 ? 1 : 2;
  const names = [...SPELLINGS.keys()].filter(
    (each) => Math.abs(each.length - name.length) <= within && !/ |^remove-/.test(each),
  );
  const meant = nearest(name, names, within) ?? "";
  const spelling = SPELLINGS.get(meant);
  return spelling && { ...spelling, name: meant };
}

export function leastRole({ name, governedBy = name, role }: AnyCommand, { commands }: Config): Role | "off" {
  const configured = (key: string) => (Object.hasOwn(commands, key) ? commands[key] : undefined);
  return configured(name) ?? configured(governedBy) ?? role;
}

export function roleAllows(command: AnyCommand, config: Config, role: Role): boolean {
  const least = leastRole(command, config);
  return least !== "off" && atLeast(role, least);
}

export function whoMayUse(command: AnyCommand, config: Config): string {
  const least = leastRole(command, config);
  const role = least === "anyone" || least === "admin" ? least : `${least} and up`;
  return command.who?.(role) ?? role;
}

export const commandsOn = (offering: Offering): AnyCommand[] =>
  [...COMMANDS, ...prefixCommands(offering.config)].filter(
    (command) =>
      (command.onIssues || !offering.isIssue) &&
      leastRole(command, offering.config) !== "off" &&
      !command.unavailable?.(offering),
  );

export const howToUnhold = (config: Config): string =>
  leastRole(unhold, config) === "off"
    ? "This repository has turned `/unhold` off; its maintainers must turn it on to lift the hold."
    : `Lift it with \`/unhold\` (${whoMayUse(unhold, config)}).`;
