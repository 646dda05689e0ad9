// Judges new messages, and records what is to be done and said about them.

import { roleOf } from "../../../config/roles.ts";
import {
  addReply,
  inTurn,
  type PullState,
  patched,
  type RecordPatch,
  type ThreadState,
} from "../../../features/shared/plan/state.ts";
import { clip } from "../../../lib/text/words.ts";
import { keyOf, type LogEntry, withholds, withoutRepeats } from "../../../policy/command-log.ts";
import { type Judgement, judgeMessage } from "../../../policy/commands/judge.ts";
import type { Asker, Message } from "../../../policy/commands/message.ts";
import { judgeRateLimit } from "../../../policy/commands/rate-limit.ts";
import type { CommandRecord } from "../../../policy/overview.ts";
import type { Reply } from "../../../policy/replies.ts";
import { unvouched } from "../../../policy/runs/pull-runs.ts";
import { wasOtherBots } from "../../../policy/shadow.ts";
import { withoutOrders } from "../../shadow/plan/record.ts";
import { type NewMessages, seenKey } from "./inbox.ts";

const TYPED_IN_SHADOW = "Typed in shadow mode, where votes and holds count and nothing is carried out.";

const KIND_ORDER = ["description", "review", "review-comment", "comment"];

const inOrder = (messages: Message[]): Message[] =>
  messages.toSorted((a, b) => a.at - b.at || KIND_ORDER.indexOf(a.kind) - KIND_ORDER.indexOf(b.kind) || a.id - b.id);

const askerOf = ({ kind, id, nodeId, author }: Message): Asker => ({ kind, id, nodeId, author });

/** For the server's log. */
export interface Judged {
  by: string;
  commands: string[];
  refused: string[];
  sha: string | undefined;
}

/** `unanswered` are the commands that were the other bot's to act on. */
export function applyCommands(observed: ThreadState, messages: Message[]) {
  const { subject, settings, roles } = observed;
  const judged: Judged[] = [];
  const unanswered: CommandRecord[] = [];
  let state = observed;
  for (const message of inOrder(messages)) {
    const { author, at, calls } = message;
    const speaker = { role: roleOf(roles, author), now: subject.readAt, oldestSeconds: settings.oldestCommandSeconds };
    const { tallies, limit } = judgeRateLimit(message, speaker, state.record.tallies ?? []);
    const judgement = judgeMessage(message, state, state.record.ledger, limit?.problem);
    const { accepted, refusals } = judgement;
    if (accepted.length === 0 && refusals.length === 0) continue;
    state = patched(state, { ...takeJudgement(state, message, judgement), tallies, active: true });
    if (limit?.silent) continue;

    if (wasOtherBots(state.record.shadow, at)) {
      const commands = commandsIn(message, judgement, subject.head);
      unanswered.push(...commands);
      for (const each of commands)
        state = patched(state, addToHistory(state, message, { ...each, reason: each.reason ?? TYPED_IN_SHADOW }));
      continue;
    }
    const asker = askerOf(message);
    const thumbsUp = accepted.length > 0 ? [{ asker, content: "+1", at } as const] : [];
    state = patched(state, { owesEffects: true, reactions: [...state.record.reactions, ...thumbsUp] });
    for (const typed of accepted)
      state = patched(state, addToHistory(state, asker, { at, typed, outcome: "accepted" }));
    for (const [index, refusal] of (limit ? refusals.slice(0, 1) : refusals).entries())
      state = patched(state, addRefusal(state, asker, { ...refusal, key: `${seenKey(message)}.${index}` }, at));
    judged.push({
      by: author,
      commands: calls.map(({ name }) => name),
      refused: refusals.map(({ typed }) => typed),
      sha: subject.head,
    });
  }
  return { patch: state.record as RecordPatch, judged, unanswered };
}

const reasonIn = (problems: Reply["problems"]): string => clip(problems.map(({ cause }) => cause).join(" "), 400);

function commandsIn(message: Message, { accepted, refusals }: Judgement, sha: string | undefined): CommandRecord[] {
  const origin = (typed: string) => ({
    key: keyOf(message),
    at: message.at,
    by: message.author,
    sha,
    typed: clip(typed, 200),
  });
  return [
    ...accepted.map((typed) => ({ ...origin(typed), outcome: "accepted" as const })),
    ...refusals.map(({ typed, problems }) => ({
      ...origin(typed),
      outcome: "refused" as const,
      reason: reasonIn(problems),
    })),
  ];
}

/** Stores a message's actions in the command log, and appends its tasks to the pending tasks. */
function takeJudgement(
  state: ThreadState,
  message: Message,
  judgement: Pick<Judgement, "commandLog" | "tasks">,
): RecordPatch {
  const { commandLog, tasks, labels } = wasOtherBots(state.record.shadow, message.at)
    ? withoutOrders(state, judgement)
    : { ...judgement, labels: state.record.labels };
  const endsTrust = commandLog.some(
    (entry) => entry.type === "ok-to-test-cancel" && !state.record.ledger.includes(entry),
  );
  const { requests, tasks: waiting } = endsTrust ? withoutVouches(state) : state.record;
  const origin = { asker: askerOf(message), at: message.at, failures: 0 };
  const added = tasks.map((task, index) => ({ ...task, key: `${seenKey(message)}.task${index}`, ...origin }));
  return { ledger: withoutRepeats(commandLog), requests, labels, tasks: [...waiting, ...added] };
}

function withoutVouches({ record: { requests, tasks }, commands }: ThreadState) {
  return {
    requests: requests && unvouched(requests),
    tasks: tasks
      .filter(({ task }) => !commands.rulesOf(task)?.needsTrust)
      .map((pending) => ("vouch" in pending.task ? { ...pending, task: { ...pending.task, vouch: "none" } } : pending)),
  };
}

/** Without `typedAt`, the command was accepted earlier and its task has now failed. */
export function addRefusal(
  state: ThreadState,
  asker: Asker,
  reply: Pick<Reply, "key" | "typed" | "problems">,
  typedAt?: number,
): RecordPatch {
  const { reactions } = state.record;
  const hasFrown = reactions.some((each) => each.content === "confused" && each.asker.nodeId === asker.nodeId);
  return {
    ...addReply(state, { ...reply, to: asker.author }),
    reactions: hasFrown ? reactions : [...reactions, { asker, content: "confused", at: typedAt }],
    ...addToHistory(state, asker, {
      at: typedAt ?? state.subject.readAt,
      typed: reply.typed,
      outcome: typedAt ? "refused" : "failed",
      reason: reasonIn(reply.problems),
    }),
  };
}

/** Only a pull request has a history page. */
function addToHistory(
  { record, subject: { head } }: ThreadState,
  asker: Asker,
  what: Omit<CommandRecord, "key" | "by" | "sha">,
): RecordPatch {
  if (!head) return {};
  const command = { ...what, typed: clip(what.typed, 200), key: keyOf(asker), by: asker.author, sha: head };
  return { commands: [...(record.commands ?? []), command] };
}

// Promise "doubt blocks": of a lost record's commands, only those that withheld something count again.

const CANCELLATIONS: LogEntry["type"][] = ["lgtm-cancel", "approve-cancel", "merge-cancel"];

export function recall(observed: PullState, { history, answered }: NewMessages["forgotten"]): RecordPatch {
  const replay = (message: Message) => (state: PullState) => {
    const { commandLog, tasks } = judgeMessage(message, state, state.record.ledger);
    // A hold from before the record began is a doubt of its own, in `unliftedHolds`.
    const isHistory = history.includes(message);
    const counts = (entry: LogEntry) =>
      isHistory ? CANCELLATIONS.includes(entry.type) : withholds(entry) || entry.type === "unhold";
    const known = new Set(state.record.ledger);
    return takeJudgement(state, message, {
      commandLog: commandLog.filter((entry) => known.has(entry) || counts(entry)),
      tasks: isHistory ? [] : tasks.filter(({ task }) => state.commands.rulesOf(task)?.isSafeToRepeat?.(task)),
    });
  };
  return inTurn(observed, ...inOrder([...history, ...answered]).map(replay));
}
