// Decides what one message does. Its commands are judged together and stored together.
import { isDeepStrictEqual } from "node:util";
import { CONFIG_PATH } from "../../config/location.ts";
import { roleOf } from "../../config/roles.ts";
import { type Problem, ProblemError, problemsOf } from "../../lib/problem.ts";
import { sameName } from "../../lib/text/patterns.ts";
import { quoted } from "../../lib/text/words.ts";
import { commandStateOf, entriesBefore, type LogEntry, withAction, withholds } from "../command-log.ts";
import { isInGroup } from "../groups.ts";
import { consentProblem, covers } from "../heads.ts";
import type { PullSnapshot, ThreadSnapshot } from "../snapshot.ts";
import { isTrusted } from "../trust.ts";
import {
  type AnyCommand,
  type CommandContext,
  type CommandSpec,
  type Decision,
  listingCommand,
  refusal,
  type Task,
  type ThreadContext,
} from "./command.ts";
import type { CommandSet } from "./command-set.ts";
import { MAX_CALLS, type Message } from "./message.ts";
import type { Call } from "./parse.ts";
import { HOLD, leastRole, roleAllows, whoMayUse } from "./permissions.ts";

export interface Judgement {
  commandLog: LogEntry[];
  tasks: { typed: string; task: Task }[];
  refusals: { typed: string; problems: Problem[] }[];
  /** As typed. */
  accepted: string[];
}

const typedAs = ({ name, args }: Call): string => `/${name} ${args}`.trim();

/** Past a rate `limit`, only what holds something back is accepted. */
export function judgeMessage(
  message: Message,
  snapshot: ThreadSnapshot | PullSnapshot,
  commandLog: LogEntry[],
  limit?: Problem,
): Judgement {
  const { commands, config } = snapshot;
  const judgement: Judgement = { commandLog, tasks: [], refusals: [], accepted: [] };
  // Correcting a bot's spelling could start a conversation that never ends.
  const calls = message.calls.filter(
    (call) => commands.resolve(call, config) || (!message.byBot && commands.nearMiss(call.name, config)),
  );
  if (calls.length > MAX_CALLS) {
    const cause = `That comment has more than ${MAX_CALLS} commands, so none was carried out.`;
    const problems = [{ cause, remedy: "Split it into several comments." }];
    return { ...judgement, refusals: calls.slice(0, 1).map((call) => ({ typed: typedAs(call), problems })) };
  }

  const holdFails = calls.some((call) => isFailedHold(call, message, snapshot));
  for (const call of calls) {
    try {
      const decisions = judgeCall(call, message, snapshot, judgement.commandLog);
      if (limit && !onlyHoldBack(decisions, commands)) throw new ProblemError(limit);
      if (holdFails && decisions.some(leadsToMerge)) {
        throw refusal(
          "It came with a hold that didn't take effect, and alone it could have led to a merge.",
          "Type it again in a new comment.",
        );
      }
      for (const decision of decisions) {
        if ("action" in decision) judgement.commandLog = withAction(judgement.commandLog, message, decision.action);
        else {
          // The same work asked for twice in one comment is done once.
          const others = judgement.tasks.filter(({ task }) => !isDeepStrictEqual(task, decision.task));
          judgement.tasks = [...others, { typed: typedAs(call), task: decision.task }];
        }
      }
      if (decisions.length > 0) judgement.accepted.push(typedAs(call));
    } catch (error) {
      judgement.refusals.push({ typed: typedAs(call), problems: problemsOf(error) });
    }
  }
  return judgement;
}

const onlyHoldBack = (decisions: Decision[], commands: CommandSet): boolean =>
  decisions.every((each) =>
    "action" in each ? withholds(each.action) : commands.rulesOf(each.task)?.holdsBack?.(each.task),
  );

const leadsToMerge = (decision: Decision): boolean =>
  "action" in decision && ["lgtm", "approve", "ack-review", "merge"].includes(decision.action.type);

/** A `/hold` that is mistyped or not allowed. Where the command is off, `/hold` belongs to some other bot. */
function isFailedHold(call: Call, message: Message, { commands, config, roles }: ThreadSnapshot): boolean {
  const resolved = commands.resolve(call);
  if ((resolved ?? commands.nearMiss(call.name))?.command.name !== HOLD.name) return false;
  if (leastRole(HOLD, config) === "off") return false;
  return !resolved || !roleAllows(HOLD, config, roleOf(roles, message.author));
}

function judgeCall(
  call: Call,
  message: Message,
  snapshot: ThreadSnapshot | PullSnapshot,
  commandLog: LogEntry[],
): Decision[] {
  const { commands, config, hasOwners, repoLabels, isIssue, subject, roles } = snapshot;
  const resolved = commands.resolve(call, config);
  if (!resolved) {
    const meant = commands.nearMiss(call.name, config);
    if (!meant || !commands.enabled(snapshot).includes(meant.command)) return [];
    throw refusal("That is not one of Slipway's commands.", `Did you mean ${quoted(`/${meant.name}`)}?`);
  }

  const { command, args, undo } = resolved;
  const speaker = message.author;
  const context: ThreadContext = {
    ...{ config, hasOwners, repoLabels, isIssue, subject, speaker, undo },
    role: roleOf(roles, speaker),
    isAuthor: sameName(speaker, subject.author),
    isIn: (group) => isInGroup(snapshot, group, speaker),
  };
  const decide = <Context>(declaration: CommandSpec<Context>, full: Context) => {
    checkUsable(command, context, snapshot);
    if (!roleAllows(command, config, context.role) && !declaration.exempts?.(full, args))
      throw lacksRole(command, context);
    return declaration.decide(full, args);
  };

  let decisions: Decision[];
  if (command.onIssues) decisions = decide(command, context);
  else if ("pull" in snapshot)
    decisions = decide(command, pullContext(command, context, message, snapshot, commandLog));
  else
    throw refusal(
      "That command is for pull requests, and this is an issue.",
      `${listingCommand(context)} lists the ones that work here.`,
    );
  if (message.edited && !onlyHoldBack(decisions, commands)) {
    throw refusal("The comment was edited before Slipway first saw it.", "Type the command in a new comment.");
  }
  return decisions;
}

function pullContext(
  command: AnyCommand,
  context: ThreadContext,
  message: Message,
  snapshot: PullSnapshot,
  commandLog: LogEntry[],
): CommandContext {
  const { pull, revision, mergeMethods } = snapshot;
  const commandState = commandStateOf(entriesBefore(commandLog, message));
  return {
    ...context,
    pull,
    mergeMethods,
    mergedByGitHub: snapshot.mergedByGitHub,
    commandState,
    shownReview: snapshot.shownReview,
    at: message.at,
    isOwner: snapshot.isOwner(message.author),
    headIsTrusted: isTrusted(snapshot, commandState),
    covers: (consent) => covers(revision, consent),
    reviewId: message.kind === "review" ? message.id : undefined,
    consent(explicitSha, otherArgs = "") {
      const typed = typedAs({ name: command.name, args: otherArgs });
      const problem = consentProblem(revision, { at: message.at, commit: explicitSha ?? message.commit }, typed);
      if (problem) throw new ProblemError(problem);
      return revision.head;
    },
  };
}

function checkUsable(command: AnyCommand, context: ThreadContext, { configProblems }: ThreadSnapshot): void {
  const { subject, isIssue, config, role } = context;
  if (command.issuesOnly && !isIssue)
    throw refusal("That command is for issues, and this is a pull request.", "`/help` lists the ones that work here.");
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
  // Cleanup commands still work after their feature has been removed from the configuration.
  if (unavailable && !(command.worksWhenClosed && command.worksWithoutConfig)) throw new ProblemError(unavailable);
}

function lacksRole(command: AnyCommand, { role, config }: ThreadContext): ProblemError {
  const has = role === "anyone" ? "You have no role here" : `Your role here is ${role}`;
  return refusal(`${has}, and this command is for ${whoMayUse(command, config)}.`, "Ask someone who may use it.");
}
