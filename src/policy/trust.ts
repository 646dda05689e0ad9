import { atLeast, roleOf } from "../config/roles.ts";
import type { Config } from "../config/schema.ts";
import { hasName } from "../lib/text/patterns.ts";
import type { CommandState } from "./command-log.ts";
import { OK_TO_TEST, roleAllows } from "./commands/permissions.ts";
import { isInGroup } from "./groups.ts";
import { covers } from "./heads.ts";
import type { PullSnapshot } from "./snapshot.ts";

const BOT_SUFFIX = /\[bot\]$/;

export function authorIsTrusted({ pull, config, roles }: PullSnapshot): boolean {
  const trustedBots = config.trust.bots.map((name) => name.replace(BOT_SUFFIX, ""));
  return (
    atLeast(roleOf(roles, pull.author), "write") ||
    (pull.authorIsBot && hasName(trustedBots, pull.author.replace(BOT_SUFFIX, "")))
  );
}

const validTrusts = ({ config, roles }: PullSnapshot, { trusts }: CommandState) =>
  trusts.filter((trust) => roleAllows(OK_TO_TEST, config, roleOf(roles, trust.author)));

export const hasConsentToRun = (snapshot: PullSnapshot, commandState: CommandState): boolean =>
  validTrusts(snapshot, commandState).some((trust) => covers(snapshot.revision, trust));

/** Trust comes from the author or from recorded consent, never from who pushed: a pull request can't grant it. */
export const isTrustedByRole = (snapshot: PullSnapshot, commandState: CommandState): boolean =>
  authorIsTrusted(snapshot) ||
  hasConsentToRun(snapshot, commandState) ||
  (snapshot.config.trust.outlivesPushes && validTrusts(snapshot, commandState).length > 0);

/** A member counts as a writer for `/ok-to-test`, so a repository that asks for more excludes both. */
export const membersMayConsent = (config: Config): boolean => roleAllows(OK_TO_TEST, config, "write");

export const trustsMembers = (config: Config): boolean =>
  (config.trust.members || config.trust.orgs.length > 0) && membersMayConsent(config);

/** Whether the head may run in pods. That is all that membership of a trusted organisation gives. */
export function isTrusted(snapshot: PullSnapshot, commandState: CommandState): boolean {
  const { pull, config, revision } = snapshot;
  const isMember = ({ author }: { author: string }) => isInGroup(snapshot, "members", author);
  const byMembers = membersMayConsent(config) ? commandState.trusts.filter(isMember) : [];
  return (
    isTrustedByRole(snapshot, commandState) ||
    isMember(pull) ||
    byMembers.some((trust) => config.trust.outlivesPushes || covers(revision, trust))
  );
}

/** An outsider's head, a bot's included, gets Secrets only with a writer's consent to this version. */
export function mayHaveSecrets(snapshot: PullSnapshot, commandState: CommandState): boolean {
  const { pull, roles, revision } = snapshot;
  const consenting = validTrusts(snapshot, commandState).filter((trust) => covers(revision, trust));
  return [pull, ...consenting].some(({ author }) => atLeast(roleOf(roles, author), "write"));
}
