// Judges new messages, and notes in the record what is to be done and said about them.
import { judgeMessage } from "../../commands/judge.ts";
import type { Message } from "../../commands/message.ts";
import { loadConfig } from "../../config/load.ts";
import { withReply } from "../../messages/replies.ts";
import { labelDefinitions } from "../../policy/labels.ts";
import { keyOf, withoutRepeats } from "../../policy/ledger.ts";
import type { CommandRecord } from "../../policy/overview.ts";
import { judgeRestraint } from "../../policy/restraint.ts";
import { type Roles, roleOf } from "../../policy/roles.ts";
import type { Situation, ThreadSituation } from "../../policy/situation.ts";
import type { Problem } from "../../problem.ts";
import type { Asker, PullRecord } from "../../store/pull-record.ts";
import { hasName } from "../../text/patterns.ts";
import { clip } from "../../text/words.ts";
import { configReader, knownLabels } from "./remembered.ts";
import type { ThreadStep } from "./step.ts";

/** True the first time only. */
export function firstSight(record: PullRecord, key: string): boolean {
  if (record.seen.includes(key)) return false;
  record.seen.push(key);
  return true;
}

/** An edited text has a key of its own, so that the original is still carried out if its webhook comes after all. */
export const seenKey = (message: Pick<Message, "kind" | "id" | "edited">): string =>
  keyOf(message) + (message.edited ? ".edited" : "");

export function takeNew({ record, api }: ThreadStep, messages: Message[]): Message[] {
  return messages.filter(
    (message) => firstSight(record, seenKey(message)) && message.author !== api.app.login && message.calls.length > 0,
  );
}

/** The rules that hold in any thread of the repository. */
export async function gatherRules(step: ThreadStep, messages: Message[], rolesRead: Promise<Roles>, branch?: string) {
  const { api, subject } = step;
  const [{ config, problems }, roles, existingLabels] = await Promise.all([
    loadConfig(api.at.owner, api.at.repo, configReader(step), branch),
    rolesRead,
    knownLabels(step, messages),
  ]);
  const coming = labelDefinitions(config)
    .map(({ name }) => name)
    .filter((name) => !hasName(existingLabels, name));
  return {
    subject,
    config,
    configProblems: problems,
    roles,
    existingLabels,
    repoLabels: [...existingLabels, ...coming],
  };
}

const KIND_ORDER = ["description", "review", "review-comment", "comment"];

export const inOrder = (messages: Message[]): Message[] =>
  messages.toSorted((a, b) => a.at - b.at || KIND_ORDER.indexOf(a.kind) - KIND_ORDER.indexOf(b.kind) || a.id - b.id);

const askerOf = ({ kind, id, nodeId, author }: Message): Asker => ({ kind, id, nodeId, author });

export function queueTasks(
  record: PullRecord,
  message: Message,
  tasks: ReturnType<typeof judgeMessage>["tasks"],
): void {
  const origin = { asker: askerOf(message), at: message.at, failures: 0 };
  record.tasks.push(...tasks.map((task, index) => ({ ...task, key: `${seenKey(message)}.task${index}`, ...origin })));
}

export function obey(step: ThreadStep, situation: ThreadSituation | Situation, messages: Message[]): void {
  const { record, log, subject, settings } = step;
  for (const message of inOrder(messages)) {
    const speaker = {
      role: roleOf(situation.roles, message.author),
      now: subject.readAt,
      oldestSeconds: settings.oldestCommandSeconds,
    };
    const { tallies, restraint } = judgeRestraint(message, speaker, record.tallies ?? []);
    const { ledger, tasks, refusals, accepted } = judgeMessage(message, situation, record.ledger, restraint?.problem);
    if (accepted.length === 0 && refusals.length === 0) continue;
    record.tallies = tallies;
    const { author, at } = message;
    const asker = askerOf(message);
    const key = seenKey(message);

    const added = ledger.filter((entry) => !record.ledger.includes(entry));
    if (added.some(({ type }) => type === "ok-to-test-cancel")) withdrawVouches(record);
    record.ledger = withoutRepeats(ledger);
    record.active = true;
    queueTasks(record, message, tasks);
    if (restraint?.silent) continue;
    record.owesEffects = true;
    if (accepted.length > 0) record.reactions.push({ asker, content: "+1", at });
    for (const typed of accepted) noteCommand(step, asker, { at, typed, outcome: "accepted" });
    for (const [index, refusal] of (restraint ? refusals.slice(0, 1) : refusals).entries())
      recordRefusal(step, asker, { ...refusal, key: `${key}.${index}` }, at);

    const commands = message.calls.map(({ name }) => name);
    log.info(
      { by: author, commands, refused: refusals.map(({ typed }) => typed), sha: subject.head },
      "Commands judged",
    );
  }
}

/** What was asked for stays wanted, so that a failure goes on blocking, but no longer on anyone's word. */
export function withdrawVouches(record: PullRecord): void {
  const asked = record.requests?.asked ?? {};
  for (const check of Object.keys(asked)) asked[check] = "none";
  record.tasks = record.tasks.filter(({ task }) => task.type !== "rehearse");
  for (const { task } of record.tasks) if ("vouch" in task) task.vouch = "none";
}

/** Without `typedAt`, the command was accepted earlier and has now failed. */
export function recordRefusal(
  step: ThreadStep,
  asker: Asker,
  reply: { key: string; typed: string; problems: Problem[] },
  typedAt?: number,
): void {
  const { record, subject } = step;
  record.replies = withReply(record.replies, { ...reply, to: asker.author, head: subject.head });
  if (!record.reactions.some((each) => each.content === "confused" && each.asker.nodeId === asker.nodeId)) {
    record.reactions.push({ asker, content: "confused", at: typedAt });
  }
  const reason = clip(reply.problems.map(({ cause }) => cause).join(" "), 400);
  noteCommand(step, asker, {
    at: typedAt ?? subject.readAt,
    typed: reply.typed,
    outcome: typedAt ? "refused" : "failed",
    reason,
  });
}

function noteCommand(
  { record, subject: { head } }: ThreadStep,
  asker: Asker,
  what: Omit<CommandRecord, "key" | "by" | "sha">,
): void {
  // Only a pull request has a page.
  if (!head) return;
  record.commands = [
    ...(record.commands ?? []),
    { ...what, typed: clip(what.typed, 200), key: keyOf(asker), by: asker.author, sha: head },
  ];
}
