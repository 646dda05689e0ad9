// Promise 6: of commands that a lost record had carried out, what held back holds again, and nothing else is repeated.
import type { Task } from "../../commands/declaration.ts";
import { judgeMessage } from "../../commands/judge.ts";
import type { Message } from "../../commands/message.ts";
import { resolveCall } from "../../commands/registry.ts";
import { type Entry, keyOf, withholds } from "../../policy/ledger.ts";
import type { Situation } from "../../policy/situation.ts";
import type { PullRecord } from "../../store/pull-record.ts";
import { firstSight, inOrder, queueTasks, withdrawVouches } from "./obey.ts";

/** The messages from before the record that may have taken consent back, each given once. */
export const takeCancellations = (record: PullRecord, history: Message[]): Message[] =>
  history.filter(
    (message) =>
      message.calls.some((call) => /cancel/i.test(resolveCall(call)?.args ?? "")) &&
      firstSight(record, `recalled-${keyOf(message)}`),
  );

const CANCELLATIONS: Entry["type"][] = ["lgtm-cancel", "approve-cancel", "merge-cancel"];

/** Freezes and thaws take effect in GitHub's order, however late they are done. */
const isSafeToRepeat = (task: Task): boolean => task.type === "freeze" || (task.type === "override" && task.undo);

export function recall(
  record: PullRecord,
  situation: Situation,
  { history, answered }: Record<"history" | "answered", Message[]>,
): void {
  for (const message of inOrder([...history, ...answered])) {
    const { ledger, tasks } = judgeMessage(message, situation, record.ledger);
    // An old hold has a doubt of its own.
    const isHistory = history.includes(message);
    const counts = (entry: Entry) =>
      isHistory ? CANCELLATIONS.includes(entry.type) : withholds(entry) || entry.type === "unhold";
    const known = new Set(record.ledger);
    record.ledger = ledger.filter((entry) => known.has(entry) || counts(entry));
    if (isHistory) continue;

    if (ledger.some((entry) => !known.has(entry) && entry.type === "ok-to-test-cancel")) withdrawVouches(record);
    const repeatable = tasks.filter(({ task }) => isSafeToRepeat(task));
    queueTasks(record, message, repeatable);
  }
}
