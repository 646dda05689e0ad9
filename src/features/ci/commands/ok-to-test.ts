import { atLeast } from "../../../config/roles.ts";
import { ProblemError } from "../../../lib/problem.ts";
import { type CommandContext, isCancel, readArguments, refusal } from "../../../policy/commands/command.ts";
import { OK_TO_TEST } from "../../../policy/commands/permissions.ts";
import type { Vouch } from "../../../policy/runs/pull-runs.ts";
import { membersMayConsent, trustsMembers } from "../../../policy/trust.ts";
import type { Command } from "../../shared/feature.ts";

const isConsentingMember = ({ isIn, config }: CommandContext) => isIn("members") && membersMayConsent(config);

export const okToTest: Command = {
  ...OK_TO_TEST,
  syntax: "[cancel|SHA]",
  summary: "Lets this version of an outside contribution run its code.",
  who: (role, config) => (trustsMembers(config) ? `${role}, or members of a trusted organisation` : role),
  exempts: isConsentingMember,
  decide({ consent }, args) {
    if (isCancel(args)) return [{ action: { type: "ok-to-test-cancel" } }];
    return [{ action: { type: "ok-to-test", sha: consent(readArguments(okToTest, args, [], true).sha) } }];
  },
};

/** Anyone may start runs on a trusted head. On an untrusted head, it takes write access or membership, and counts as consent. */
export function consentToRun(
  context: CommandContext,
  explicitSha: string | undefined,
  most: Vouch,
  otherArgs?: string,
) {
  const { headIsTrusted, role, pull, consent, config } = context;
  const canWrite = atLeast(role, "write");
  if (canWrite || isConsentingMember(context)) {
    try {
      return { sha: consent(explicitSha, otherArgs), vouch: canWrite ? most : ("run" as const) };
    } catch (error) {
      if (!headIsTrusted || explicitSha || !(error instanceof ProblemError)) throw error;
    }
  }
  if (headIsTrusted) return { sha: pull.head, vouch: "none" as const };
  throw refusal(
    "Nobody has allowed this version to run code yet.",
    `Ask someone with write access${trustsMembers(config) ? ", or a member of a trusted organisation," : ""} to comment \`/ok-to-test\`.`,
  );
}

export const onceTrusted = (role: string) => `${role}, once the head is trusted`;

export const isSha = (word: string) => /^[0-9a-f]{7,64}$/.test(word);
