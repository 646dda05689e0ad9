// Reads all the inputs of a plan, in two rounds of requests to GitHub. Nothing here writes.

import type { Reader } from "../../../features/shared/feature.ts";
import type { AssessedState, PullState } from "../../../features/shared/plan/state.ts";
import type { ReconcileContext } from "../../../features/shared/services.ts";
import { listWorkflowRuns } from "../../../github/checks.ts";
import { unlessMissing } from "../../../github/errors.ts";
import { type PullReading, queryPull } from "../../../github/pull-query.ts";
import { readPull } from "../../../github/pulls.ts";
import type { RepoApi } from "../../../github/repo.ts";
import { readBaseBranch } from "../../../github/repository.ts";
import { readThread, type Thread } from "../../../github/thread.ts";
import { commandStateOf } from "../../../policy/command-log.ts";
import type { Message } from "../../../policy/commands/message.ts";
import { triesToUnhold } from "../../../policy/commands/unlifted-holds.ts";
import type { Pull } from "../../../policy/facts.ts";
import { mergedByGitHub } from "../../../policy/gate.ts";
import type { InboxEvent, PullRecord } from "../../../store/pull-record.ts";
import { COMMANDS } from "../../features.ts";
import { observePullGroups } from "../../thread/groups.ts";
import { findMissedCommands, observeRules, openRecord } from "../../thread/observe.ts";
import { takeInbox, takeMessages } from "../../thread/plan/inbox.ts";
import type { News } from "../plan/commands.ts";
import { withApprovingReviews, withSureCommit } from "../plan/reviews.ts";
import { type Ahead, readAhead, stillAhead } from "./ahead.ts";
import { observeGit } from "./git.ts";
import { peopleOf, readPeople } from "./people.ts";
import { readerFor } from "./reader.ts";
import { mayConsent, observeHistory } from "./timeline.ts";

type Results = Pick<PullState, "runResults" | "stagingStatus">;

export async function observeResults({ pulls, ref }: Pick<Reader, "pulls" | "ref">): Promise<Results> {
  const [runResults, stagingStatus] = await Promise.all([pulls.runResults(ref), pulls.stagingStatus(ref)]);
  return { runResults, stagingStatus };
}

/** A guess at whether a green gate is near, and with it the search for twins. A wrong one only costs a call. */
function mayOpen({ ledger, gate }: PullRecord, events: InboxEvent[]): boolean {
  const { lgtms, merge } = commandStateOf(ledger);
  const brings = (event: InboxEvent) =>
    event.type === "message" && (event.message.kind === "review" || mayConsent(event.message));
  return gate?.isClear === true || lgtms.length > 0 || merge !== undefined || events.some(brings);
}

/** Round one: the pull request, its thread and its checks. What GitHub doesn't find is undefined. */
export async function observeThread(ctx: ReconcileContext, api: RepoApi, toConfirm: AssessedState | undefined) {
  const { pulls, ref } = ctx;
  // Read the inbox first, so that GitHub's answers are at least as new as its events.
  const [inbox, stored, reviewResult, results] = await Promise.all([
    pulls.inbox(ref),
    pulls.record(ref),
    pulls.reviewResult(ref),
    observeResults(ctx),
  ]);
  const headBranch = toConfirm || (stored && mayOpen(stored, inbox.events)) ? stored?.lastRead?.headBranch : undefined;
  const querying = queryPull(api, ref.number, headBranch);
  const repeated = toConfirm && repeatRoundTwo(ctx, api, toConfirm, querying);
  const ahead = toConfirm ? undefined : readAhead({ ...ctx, api }, stored, inbox.events, querying);
  const reading = await querying;
  const [pull, thread] = await Promise.all([
    reading.pull ?? readPull(api, ref.number),
    unlessMissing(readThread(api, ref.number, reading.thread)),
  ]);
  return { inbox, stored, pull, thread, reading, repeated, ahead, results: { ...results, reviewResult } };
}

const hasMoved = (before: Pull, now: Pull): boolean =>
  now.head !== before.head || now.baseBranch !== before.baseBranch || now.state !== before.state;

export type RoundOne = Awaited<ReturnType<typeof observeThread>> & {
  pull: Pull;
  thread: Thread;
  /** Shadow mode observes a merged pull request as if it were still open, against this tip of its base. */
  beforeMerge?: { baseTip: string };
};

/** Round two: the history, the rules, the roles and the checks that round one has named, and then git. */
export async function observePull(ctx: ReconcileContext, api: RepoApi, roundOne: RoundOne, isConfirming: boolean) {
  const { inbox, stored, thread, results, reading, repeated, beforeMerge, pull: first } = roundOne;
  const opened = await openRecord(ctx, first, stored);
  const { record: told, heard, events } = takeInbox(opened, inbox.events);
  const missed = await findMissedCommands(api, { subject: first, thread, record: told }, heard);
  const { seen, forgotten, messages: found } = takeMessages(told, heard, missed, COMMANDS, api.app.login);
  const toJudge = [...found, ...forgotten.history, ...forgotten.answered];
  const people = peopleOf({ pull: first, thread, record: told }, [
    ...toJudge,
    ...missed.history.filter((message) => triesToUnhold(message, COMMANDS)),
  ]);
  const askAbout = (pull: Pull) =>
    observeRepository(
      readerFor(ctx, api, pull, pull === first ? reading : {}),
      {
        pull,
        record: told,
        isConfirming,
        allowedMethods: reading.allowedMethods,
        ahead: stillAhead(roundOne.ahead, pull),
      },
      toJudge,
      people,
    );
  const isAsBefore = repeated && !hasMoved(repeated.pull, first) && people.every((it) => repeated.people.includes(it));
  const again = isAsBefore && toJudge.length === 0 ? repeated : undefined;

  const [{ pull: latest, heads, closings }, asked] = await Promise.all([
    observeHistory(
      api,
      { pull: first, thread, record: told, isConfirming, timeline: reading.timeline },
      { heard, missed, hasEvents: inbox.events.length > 0 },
    ),
    again?.repository ?? askAbout(first),
  ]);
  const pull = beforeMerge ? first : latest;
  const { io, collaborators, ...rules } = hasMoved(first, pull) ? await askAbout(pull) : asked;
  if (beforeMerge && rules.base) rules.base = { ...rules.base, tip: beforeMerge.baseTip };

  const record = withApprovingReviews({ ...told, seen, heads }, pull, thread, heard);
  const withCommit = (message: Message) => (heard.includes(message) ? message : withSureCommit(heads, pull, message));
  const messages = found.map(withCommit);
  const asking = { messages: toJudge.map(withCommit), collaborators, failures: ctx.failures };
  const { rebases, ...git } = await observeGit(io, { ...rules, pull, record }, asking);
  const { ownership, revision } = git;
  const state: PullState = {
    ...{ ...rules, ...git, ...results, pull, thread, isConfirming },
    ...{ ref: ctx.ref, app: api.app, settings: ctx.settings, subject: pull, isResumed: ctx.resumed, isIssue: false },
    record: {
      ...record,
      rebases,
      lastRead:
        pull.state === "open"
          ? { hasOwners: ownership !== undefined, headBranch: pull.headBranch, author: pull.author }
          : undefined,
    },
    mergeMethods: rules.base?.mergeMethods ?? [],
    mergedByGitHub: mergedByGitHub(pull, rules.base?.hasNativeQueue ?? false),
    shownReview: revision.equivalents.has(record.shownReview?.head ?? "") ? record.shownReview : undefined,
    isOwner: (login) => ownership?.isOwner(login) ?? false,
  };
  const wasRetargeted = heads.retargetedAt !== opened.heads.retargetedAt;
  const news: News = { events, wasRetargeted, messages, forgotten, closings, missed };
  return { io, state, news };
}

// Round two's questions about the repository: its rules, people's roles, the base branch and the head's checks.

interface Known extends Pick<PullState, "pull" | "record" | "isConfirming"> {
  allowedMethods: Parameters<typeof readBaseBranch>[2];
  ahead?: Ahead;
}

async function observeRepository(
  io: Reader,
  { pull, record, isConfirming, allowedMethods, ahead }: Known,
  messages: Message[],
  people: string[],
) {
  const { api } = io;
  const isOpen = pull.state === "open";
  // Awaited only for the gate, so that a command is answered even while checks can't be read.
  if (isOpen) io.checks().catch(() => {});
  // A merge that is waiting will rest on the checks, so it must be known for which base they ran.
  if (isOpen && (isConfirming || commandStateOf(record.ledger).merge))
    void Promise.allSettled([io.proposals([]), io.openAtHead()]);
  const [rules, roles, base] = await Promise.all([
    observeRules(io, pull, messages, { baseBranch: pull.baseBranch, isConfirming, ahead: ahead?.rules }),
    ahead && people.every((login) => ahead.people.includes(login)) ? ahead.roles : readPeople(api, record, people),
    isOpen ? (ahead?.base ?? unlessMissing(readBaseBranch(api, pull.baseBranch, allowedMethods))) : undefined,
  ]);
  const known = { ...rules, ...roles, pull, commandLog: record.ledger, isConfirming };
  return { ...rules, ...roles, base, io, groups: await observePullGroups(api, known, messages) };
}

/** Before a merge, the head, the base and the people are known, so round two needn't wait for round one. */
function repeatRoundTwo(ctx: ReconcileContext, api: RepoApi, earlier: AssessedState, querying: Promise<PullReading>) {
  const { pull, record } = earlier;
  const people = peopleOf(earlier, []);
  const workflowRuns = earlier.workflowRuns.length > 0 ? listWorkflowRuns(api, pull.head) : undefined;
  const reading = querying.then((read) => ({
    ...read,
    checks: { ...read.checks, ...(workflowRuns && { workflowRuns }) },
  }));
  const allowedMethods = querying.then((read) => read.allowedMethods);
  const known = { pull, record, isConfirming: true, allowedMethods };
  const repository = observeRepository(readerFor(ctx, api, pull, reading), known, [], people);
  // Both go unused if round one finds a change.
  void Promise.allSettled([repository, workflowRuns]);
  return { pull, people, repository };
}
