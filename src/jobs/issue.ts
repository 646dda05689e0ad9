// One pass over an issue, which has commands and nothing else.
import { readIssue } from "../github/issues.ts";
import { readRoles } from "../github/repository.ts";
import { readIssueThread } from "../github/thread.ts";
import { isServed } from "./allowed.ts";
import { absorbNotes } from "./pull/notes.ts";
import type { Reconciler } from "./services.ts";
import { publishAnswers, publishReactions } from "./thread/answers.ts";
import { gatherRules, obey, takeNew } from "./thread/obey.ts";
import { recordSaver } from "./thread/save.ts";
import { openRecord, repoApi, type ThreadStep } from "./thread/step.ts";
import { isThreadTask, performTasks, performThreadTask } from "./thread/tasks.ts";
import { findUnheard } from "./thread/unheard.ts";
import { assertUnmoved } from "./whereabouts.ts";

export const reconcileIssue: Reconciler = async (pass) => {
  const { pulls, ref, lease } = pass;
  const api = await repoApi(pass);
  const [inbox, stored] = await Promise.all([pulls.inbox(ref), pulls.record(ref)]);
  await assertUnmoved(pass);
  const subject = (await isServed(pass, ref)) ? await readIssue(api, ref.number) : undefined;
  if (!subject) return void (await pulls.setRetention(lease, ref, false));

  const [thread, record] = await Promise.all([readIssueThread(api, ref.number), openRecord(pass, subject, stored)]);
  const step: ThreadStep = {
    ...pass,
    api,
    subject,
    thread,
    record,
    save: recordSaver(pass, record, inbox.ids, !stored),
  };
  const heard = absorbNotes(record, inbox.notes);
  // Comments without commands aren't noted on issues, so an edited one may never have had any.
  const unheard = await findUnheard(step, heard);
  takeNew(step, unheard.answered);
  const messages = takeNew(step, [...heard, ...unheard.messages.filter(({ edited }) => !edited)]);
  const situation = {
    ...(await gatherRules(
      step,
      messages,
      readRoles(
        api,
        messages.map(({ author }) => author),
      ),
    )),
    hasOwners: false,
    isIssue: true,
  };
  obey(step, situation, messages);
  await step.save();
  // An issue's record only keeps commands from being done twice, so it expires like a closed pull request's.
  await pulls.setRetention(lease, ref, false);

  await publishReactions(step);
  await performTasks(step, async (pending) =>
    isThreadTask(pending.task) ? performThreadTask(step, situation, pending, pending.task) : undefined,
  );
  await publishAnswers(step, situation);
  if (record.tasks.length > 0) await pass.wake("issue");
  else record.owesEffects = undefined;
  await step.save();
  return undefined;
};
