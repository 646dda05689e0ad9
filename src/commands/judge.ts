// Decides what one message does. Its commands are judged together and stored together.
import { isDeepStrictEqual } from "node:util";
import { CONFIG_PATH } from "../config/location.ts";
import { consentProblem, covers } from "../policy/heads.ts";
import { type Entry, entriesBefore, standingOf, withAction, withholds } from "../policy/ledger.ts";
import { roleOf } from "../policy/roles.ts";
import type { Situation, ThreadSituation } from "../policy/situation.ts";
import { isTrusted } from "../policy/trust.ts";
import { type Problem, ProblemError } from "../problem.ts";
import { sameName } from "../text/patterns.ts";
import { quoted } from "../text/words.ts";
import {
  type AnyCommand,
  type CommandContext,
  type Declaration,
  type Effect,
  refusal,
  type Task,
  type ThreadContext,
} from "./declaration.ts";
import { hold } from "./hold.ts";
import { type Message, MOST_CALLS } from "./message.ts";
import type { Call } from "./parse.ts";
import { commandsOn, leastRole, nearMiss, resolveCall, roleAllows, whoMayUse } from "./registry.ts";

export interface Judgement {
  ledger: Entry[];
  tasks: { typed: string; task: Task }[];
  refusals: { typed: string; problems: Problem[] }[];
  /** As typed. */
  accepted: string[];
}

const typedAs = ({ name, args }: Call): string => `/${name} ${args}`.trim();

/** With a `restraint`, only what holds something back is accepted. */
export function judgeMessage(
  message: Message,
  situation: ThreadSituation | Situation,
  ledger: Entry[],
  restraint?: Problem,
): Judgement {
  const judgement: Judgement = { ledger, tasks: [], refusals: [], accepted: [] };
  // Correcting a bot's spelling could start a conversation that never ends.
  const calls = message.calls.filter(
    (call) => resolveCall(call, situation.config) || (!message.byBot && nearMiss(call.name)),
  );
  if (calls.length > MOST_CALLS) {
    const cause = `That comment has more than ${MOST_CALLS} commands, so none was carried out.`;
    const problems = [{ cause, remedy: "Split it into several comments." }];
    return { ...judgement, refusals: calls.slice(0, 1).map((call) => ({ typed: typedAs(call), problems })) };
  }

  const holdFails = calls.some((call) => isFailedHold(call, message, situation));
  for (const call of calls) {
    try {
      const effects = judgeCall(call, message, situation, judgement.ledger);
      if (restraint && !effects.every(holdsBack)) throw new ProblemError(restraint);
      if (holdFails && effects.some(leadsToMerge)) {
        throw refusal(
          "It came with a hold that didn't take effect, and alone it could have led to a merge.",
          "Type it again in a new comment.",
        );
      }
      for (const effect of effects) {
        if ("action" in effect) judgement.ledger = withAction(judgement.ledger, message, effect.action);
        else {
          // The same work asked for twice in one comment is done once.
          const others = judgement.tasks.filter(({ task }) => !isDeepStrictEqual(task, effect.task));
          judgement.tasks = [...others, { typed: typedAs(call), task: effect.task }];
        }
      }
      if (effects.length > 0) judgement.accepted.push(typedAs(call));
    } catch (error) {
      if (!(error instanceof ProblemError)) throw error;
      judgement.refusals.push({ typed: typedAs(call), problems: error.problems });
    }
  }
  return judgement;
}

const holdsBack = (effect: Effect): boolean =>
  "action" in effect ? withholds(effect.action) : effect.task.type === "freeze" && effect.task.frozen;

const leadsToMerge = (effect: Effect): boolean =>
  "action" in effect && ["lgtm", "approve", "ack-review", "merge"].includes(effect.action.type);

/** A hold that is mistyped or not allowed. Where the command is off, the word is some other bot's business. */
function isFailedHold(call: Call, message: Message, situation: ThreadSituation): boolean {
  if ((resolveCall(call) ?? nearMiss(call.name))?.command !== hold) return false;
  if (!commandsOn(situation).includes(hold)) return false;
  return !resolveCall(call) || !roleAllows(hold, situation.config, roleOf(situation.roles, message.author));
}

function judgeCall(call: Call, message: Message, situation: ThreadSituation | Situation, ledger: Entry[]): Effect[] {
  const resolved = resolveCall(call, situation.config);
  if (!resolved) {
    const meant = nearMiss(call.name);
    if (!meant || !commandsOn(situation).includes(meant.command)) return [];
    throw refusal("That is not one of Slipway's commands.", `Did you mean ${quoted(`/${meant.name}`)}?`);
  }

  const { command, args, undo } = resolved;
  const { config, hasOwners, repoLabels, isIssue, subject, roles } = situation;
  const speaker = message.author;
  const context: ThreadContext = {
    ...{ config, hasOwners, repoLabels, isIssue, subject, speaker, undo },
    role: roleOf(roles, speaker),
    isAuthor: sameName(speaker, subject.author),
  };
  const decide = <Context>(declaration: Declaration<Context>, full: Context) => {
    checkUsable(command, context, situation);
    if (!roleAllows(command, config, context.role) && !declaration.exempts?.(full, args))
      throw lacksRole(command, context);
    return declaration.decide(full, args);
  };

  let effects: Effect[];
  if (command.onIssues) effects = decide(command, context);
  else if ("pull" in situation) effects = decide(command, pullContext(command, context, message, situation, ledger));
  else
    throw refusal("That command is for pull requests, and this is an issue.", "`/help` lists the ones that work here.");
  if (message.edited && !effects.every(holdsBack)) {
    throw refusal("The comment was edited before Slipway first saw it.", "Type the command in a new comment.");
  }
  return effects;
}

function pullContext(
  command: AnyCommand,
  context: ThreadContext,
  message: Message,
  situation: Situation,
  ledger: Entry[],
): CommandContext {
  const { pull, revision, mergeMethods } = situation;
  const standing = standingOf(entriesBefore(ledger, message));
  return {
    ...context,
    pull,
    mergeMethods,
    mergedByGitHub: situation.mergedByGitHub,
    standing,
    shownReview: situation.shownReview,
    at: message.at,
    isOwner: situation.isOwner(message.author),
    headIsTrusted: isTrusted(situation, standing),
    covers: (consent) => covers(revision, consent),
    reviewId: message.kind === "review" ? message.id : undefined,
    consent(explicitSha, otherArgs = "") {
      const problem = consentProblem(
        revision,
        { at: message.at, commit: explicitSha ?? message.commit },
        typedAs({ name: command.name, args: otherArgs }),
      );
      if (problem) throw new ProblemError(problem);
      return revision.head;
    },
  };
}

function checkUsable(command: AnyCommand, context: ThreadContext, { configProblems }: ThreadSituation): void {
  const { subject, isIssue, config, role } = context;
  if (subject.state !== "open" && !command.worksWhenClosed) {
    throw refusal(
      `This ${isIssue ? "issue" : "pull request"} is ${subject.state}.`,
      subject.state === "merged" ? "Open a new one for further changes." : "Reopen it first.",
    );
  }
  const [broken] = configProblems;
  if (broken) {
    // The file may have restricted this command, and nobody can tell now.
    if (command.worksWithoutConfig || (role === "admin" && !command.unavailable)) return;
    throw refusal(`The configuration on the default branch is broken. ${broken.cause}`, "Merge a fix for it first.");
  }
  if (leastRole(command, config) === "off") {
    throw refusal(
      "This repository has turned that command off.",
      `Its maintainers can turn it on in ${quoted(CONFIG_PATH)}.`,
    );
  }
  const unavailable = command.unavailable?.(context);
  // Cleaning up stays possible after the configuration that allowed the mess has gone.
  if (unavailable && !(command.worksWhenClosed && command.worksWithoutConfig)) throw new ProblemError(unavailable);
}

function lacksRole(command: AnyCommand, { role, config }: ThreadContext): ProblemError {
  const has = role === "anyone" ? "You have no role here" : `Your role here is ${role}`;
  return refusal(`${has}, and this command is for ${whoMayUse(command, config)}.`, "Ask someone who may use it.");
}
