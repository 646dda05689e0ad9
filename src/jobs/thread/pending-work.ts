// Carries out what waits in the record: the tasks of accepted commands, reactions and replies.

import type { Logger } from "pino";
import type { TaskHandler, TaskResult, ThreadWriter } from "../../features/shared/feature.ts";
import { inTurn, type ThreadState } from "../../features/shared/plan/state.ts";
import { endedFirst } from "../../features/shared/push-head.ts";
import { isInterruption, problemsFrom } from "../../features/shared/retry.ts";
import { isRefusal, reasonOf } from "../../github/errors.ts";
import { readEvents } from "../../github/issues.ts";
import type { RepoApi } from "../../github/repo.ts";
import { react, showComment } from "../../github/thread.ts";
import { commandAnswered } from "../../lib/metric-events.ts";
import { type Problem, ProblemError } from "../../lib/problem.ts";
import { quoted, shortSha } from "../../lib/text/words.ts";
import { refusal, type Task, type ThreadEvent, undoneSince } from "../../policy/commands/command.ts";
import { repliesComment } from "../../policy/replies.ts";
import type { PendingTask } from "../../store/pull-record.ts";
import { addRefusal } from "./plan/commands.ts";
import { helpComment } from "./plan/help.ts";
import type { RecordKeeper } from "./record-keeper.ts";

const MAX_FAILURES = 5;

/** Runs the tasks in order, and removes each from the record. Answers whether the observation is now out of date. */
export async function runTasks<State extends ThreadState>(
  io: ThreadWriter & { log: Logger },
  keeper: RecordKeeper<State>,
): Promise<boolean> {
  const { commands, subject, isResumed } = keeper.state;
  const { tasks } = keeper.state.record;
  const mayRepeat = isResumed && tasks.some(({ task }) => commands.rulesOf(task)?.remaining);
  const events = mayRepeat ? await readEvents(io.api, subject.number) : [];
  let isOutdated = false;
  for (const pending of tasks) {
    const { key, typed, asker, failures } = pending;
    const result = await runTask(io, keeper.state, pending, events).catch(async (error): Promise<TaskResult> => {
      const problems = explain(error, failures >= MAX_FAILURES);
      if (problems) {
        io.log.info({ command: typed, err: error instanceof ProblemError ? undefined : error }, "A command failed");
        return { problems };
      }
      const counted = { ...pending, failures: failures + (isInterruption(error) ? 0 : 1) };
      await keeper.save({ tasks: keeper.state.record.tasks.map((each) => (each === pending ? counted : each)) });
      throw error;
    });
    const { patch, problems = [], reread } = result ?? {};
    await keeper.save(
      inTurn(
        keeper.state,
        () => patch,
        (state) => (problems.length > 0 ? addRefusal(state, asker, { key, typed, problems }) : undefined),
        ({ record }) => ({ tasks: record.tasks.filter((each) => each !== pending) }),
      ),
    );
    if (reread === "now") return true;
    isOutdated ||= reread === "later";
  }
  return isOutdated;
}

async function runTask(io: ThreadWriter, state: ThreadState, pending: PendingTask, events: ThreadEvent[]) {
  const { subject } = state;
  // An issue accepts only commands for issues, so a handler gets the writer and the state that its type asks for.
  const handler = state.commands.rulesOf(pending.task) as TaskHandler<Task, ThreadWriter, ThreadState> | undefined;
  if (!handler) throw new Error(`no command has a task of the type ${pending.task.type}`);
  const task = handler.remaining
    ? handler.remaining(pending.task, undoneSince(pending.at ?? subject.readAt, events))
    : pending.task;
  if (!task) return undefined;
  if (subject.state !== "open" && !handler.worksWhenClosed) throw endedFirst(subject);
  if (task.sha && task.sha !== subject.head) {
    throw refusal(`A push replaced ${quoted(shortSha(task.sha))} first.`, "Type it again if the new head needs it.");
  }
  if (task.sha && pending.at && pending.at < (state.record.heads.retargetedAt ?? 0))
    throw refusal("The base branch changed first.", "Type it again if the new base needs it.");
  return handler.run(io, state, task, pending);
}

const explain = (error: unknown, givingUp: boolean): Problem[] | undefined =>
  isRefusal(error)
    ? [{ cause: `GitHub refused: ${reasonOf(error)}.`, remedy: "Type the command again once that no longer holds." }]
    : problemsFrom(error, givingUp, "Type the command again later.");

export async function sendReactions(api: RepoApi, keeper: RecordKeeper<ThreadState>): Promise<void> {
  const { subject } = keeper.state;
  for (const reaction of keeper.state.record.reactions) {
    await react(api, subject.number, reaction);
    // One by one, since the next may have to wait for its turn. A task that failed meanwhile has added its own.
    await keeper.save({ reactions: keeper.state.record.reactions.filter((each) => each !== reaction) });
    if (reaction.at !== undefined) commandAnswered(Math.max(0, Date.now() / 1000 - reaction.at));
  }
}

/** Answers are posted once: an answer that a person deletes stays deleted. */
export async function postAnswers(api: RepoApi, keeper: RecordKeeper<ThreadState>): Promise<void> {
  const { state } = keeper;
  const { subject, thread } = state;
  const { replies, help } = state.record;
  if (!replies.posted) await showComment(api, subject.number, thread.own, "replies", repliesComment(replies));
  if (help) await showComment(api, subject.number, thread.own, "help", helpComment(state, help));
  if (help || !replies.posted) await keeper.save({ replies: { ...replies, posted: true }, help: undefined });
  await sendReactions(api, keeper);
}
