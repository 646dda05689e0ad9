// The controller of an issue, which has commands and the labels of `labels.needs`.

import type { ThreadState } from "../features/shared/plan/state.ts";
import { isServed, type Reconciler } from "../features/shared/services.ts";
import { readIssue } from "../github/issues.ts";
import { readRoles } from "../github/repository.ts";
import { readIssueThread } from "../github/thread.ts";
import { isShadowed } from "../policy/shadow.ts";
import { COMMANDS } from "./features.ts";
import { keepsIssueLabels, mayNeedLabels, showNeededLabels } from "./issue-labels.ts";
import { commandDeeds } from "./shadow/plan/deeds.ts";
import { observeThreadGroups } from "./thread/groups.ts";
import { findMissedCommands, observeRules, openRecord } from "./thread/observe.ts";
import { postAnswers, runTasks, sendReactions } from "./thread/pending-work.ts";
import { applyCommands } from "./thread/plan/commands.ts";
import { takeInbox, takeMessages } from "./thread/plan/inbox.ts";
import { RecordKeeper } from "./thread/record-keeper.ts";

export const reconcileIssue: Reconciler = async (ctx) => {
  const { github, pulls, repos, ref, lease, log, settings } = ctx;
  const [api, inbox, stored] = await Promise.all([
    github.repo(ref, lease, ctx.worth),
    pulls.inbox(ref),
    pulls.record(ref),
  ]);
  await ctx.assertUnmoved();
  const served = await isServed(ctx, ref);
  const hasWork = inbox.events.length > 0 || stored?.owesEffects || stored?.tasks.length;
  const mayLabel = !isShadowed(settings, ref);
  if (served && !hasWork && !(mayLabel && (await mayNeedLabels(ctx, api)))) return undefined;
  const subject = served ? await readIssue(api, ref.number) : undefined;
  if (!subject) return void (await pulls.setRetention(lease, ref, false));

  const [thread, opened] = await Promise.all([readIssueThread(api, ref.number), openRecord(ctx, subject, stored)]);
  const { record, heard } = takeInbox(opened, inbox.events);
  const missed = await findMissedCommands(api, { subject, thread, record }, heard);
  // Comments without commands don't reach an issue's inbox, so an edited comment's commands may be later additions.
  const unedited = { ...missed, history: [], messages: missed.messages.filter(({ edited }) => !edited) };
  const { messages, seen } = takeMessages(record, heard, unedited, COMMANDS, api.app.login);
  const authors = messages.map(({ author }) => author);
  const [rules, roles] = await Promise.all([
    observeRules({ api, ref, repos }, subject, messages),
    readRoles(api, authors),
  ]);
  const state: ThreadState = {
    ...{ ...rules, ref, app: api.app, settings, subject, thread, roles },
    groups: await observeThreadGroups(api, rules.config, messages),
    record: { ...record, seen },
    isResumed: ctx.resumed,
    isIssue: true,
    hasOwners: false,
  };

  const { patch, judged, unanswered } = applyCommands(state, messages);
  await ctx.shadows.noteDeeds(ref, commandDeeds(state, unanswered));
  const keeper = new RecordKeeper(ctx, state, stored, inbox.ids);
  await keeper.save(patch);
  for (const each of judged) log.info(each, "Commands judged");
  // An issue's record only keeps commands from being done twice, so it expires like a closed pull request's.
  await pulls.setRetention(lease, ref, false);
  await sendReactions(api, keeper);
  const isOutdated = await runTasks({ api, log }, keeper);
  await postAnswers(api, keeper);
  if (mayLabel && !isOutdated) await showNeededLabels(api, keeper.state);
  if (keeper.state.record.tasks.length > 0 || (isOutdated && keepsIssueLabels(state.config)))
    await ctx.enqueue("issue");
  else await keeper.save({ owesEffects: undefined });
  return undefined;
};
