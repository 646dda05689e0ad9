// The reads that issues and pull requests share.

import { LRUCache } from "lru-cache";
import { loadConfig } from "../../config/load.ts";
import { CONFIG_PATH, type ReadFile } from "../../config/location.ts";
import type { Reader } from "../../features/shared/feature.ts";
import type { ThreadState } from "../../features/shared/plan/state.ts";
import type { ReconcileContext } from "../../features/shared/services.ts";
import { repositoryLabels } from "../../github/issues.ts";
import type { RepoApi } from "../../github/repo.ts";
import { fileReader } from "../../github/repository.ts";
import { readTraces } from "../../github/thread.ts";
import { upTo } from "../../lib/collections.ts";
import type { Problem } from "../../lib/problem.ts";
import { hasName } from "../../lib/text/patterns.ts";
import { keyOf } from "../../policy/command-log.ts";
import { type Message, messageFrom, type Post } from "../../policy/commands/message.ts";
import type { Subject } from "../../policy/facts.ts";
import { labelDefinitions } from "../../policy/labels.ts";
import { newRecord, type PullRecord } from "../../store/pull-record.ts";
import { COMMANDS, CONFIG_SCHEMA } from "../features.ts";
import { followShadow } from "../shadow/period.ts";
import { inPeriod } from "../shadow/plan/record.ts";
import { type MissedCommands, seenKey } from "./plan/inbox.ts";

/** Commands typed while Slipway wasn't installed are not replayed. */
export async function openRecord(
  ctx: ReconcileContext,
  subject: Subject,
  stored: PullRecord | undefined,
): Promise<PullRecord> {
  const { repos, ref, enqueue } = ctx;
  const [watchedSince, period] = await Promise.all([repos.watchedSince(ref, subject.readAt), followShadow(ctx, ref)]);
  // These controllers did nothing in shadow mode, and their specs may not change now.
  if (stored && subject.head && period?.until !== stored.shadow?.until)
    await Promise.all([enqueue("runs"), enqueue("staging")]);
  return inPeriod(watchedRecord(subject, stored, watchedSince), period, subject, COMMANDS);
}

function watchedRecord(subject: Subject, stored: PullRecord | undefined, watchedSince: number): PullRecord {
  if (stored)
    return stored.watchedSince === watchedSince ? stored : { ...stored, watchedSince, since: watchedSince + 1 };
  // Records expire, so a thread that comes back to life much later must not start from its beginning.
  const since = Math.max(watchedSince + 1, subject.readAt - 7 * 86_400);
  return { ...newRecord(since, subject.createdAt >= since), watchedSince };
}

/** The configuration alone, before anything else is known of the thread. */
export const observeConfig = (io: RulesReader) => loadConfig(CONFIG_SCHEMA, io.ref, configReader(io, undefined, false));

/** The configuration and the labels that these messages are judged by. */
export async function observeRules(
  io: RulesReader,
  subject: Subject,
  messages: Message[],
  pull?: { baseBranch: string; isConfirming: boolean; ahead?: RulesAhead },
) {
  const [{ config, problems }, existingLabels] = await Promise.all([
    loadConfig(
      CONFIG_SCHEMA,
      io.ref,
      configReader(io, subject, pull?.isConfirming ?? false, pull?.ahead),
      pull?.baseBranch,
    ),
    knownLabels(io, messages, pull?.ahead),
  ]);
  const coming = labelDefinitions(config)
    .map(({ name }) => name)
    .filter((name) => !hasName(existingLabels, name));
  return {
    commands: COMMANDS,
    config,
    configProblems: problems,
    existingLabels,
    repoLabels: [...existingLabels, ...coming],
  };
}

// Caches two reads that GitHub would charge for repeatedly: absent configuration files, and changed label lists.

type RulesReader = Pick<Reader, "api" | "ref" | "repos">;

/** Expires, since the App gets no push webhooks from an owner's `.github` repository unless installed on it. */
const absences = new LRUCache<string, string>({ ...upTo(10_000), ttl: 5 * 60_000 });
const labels = new LRUCache<number, string[]>({ ...upTo(1000), ttl: 60_000 });

interface RulesAhead {
  ownFile: ReturnType<ReadFile> | undefined;
  labels: Promise<string[]>;
}

/** Starts the reads of `observeRules` that need nothing of the thread. */
export function readRulesAhead(io: RulesReader): RulesAhead {
  const { owner, repo, repoId } = io.ref;
  const ownFile = absences.has(`${repoId} own`) ? undefined : fileReader(io.api)({ owner, repo, path: CONFIG_PATH });
  const ahead = { ownFile, labels: knownLabels(io, []) };
  void Promise.allSettled(Object.values(ahead));
  return ahead;
}

/** Conditional requests don't work for a 404, so it is cached until the next push, but never used before a merge. */
function configReader(
  { api, ref, repos }: RulesReader,
  subject: Subject | undefined,
  isConfirming: boolean,
  ahead?: RulesAhead,
): ReadFile {
  const read = fileReader(api);
  // If both files were absent, read the owner's file in parallel, so that confirming takes one round trip.
  const owners =
    isConfirming && absences.has(`${ref.repoId} own`) && read({ owner: ref.owner, repo: ".github", path: CONFIG_PATH });
  if (owners) owners.catch(() => {});
  return async (location) => {
    const isOwn = location.repo === ref.repo;
    if (location.owner !== ref.owner || location.path !== CONFIG_PATH || !(isOwn || location.repo === ".github"))
      return read(location);
    const key = `${ref.repoId} ${isOwn ? "own" : "owner's"}`;
    const { pushedAt, readAt = 0 } = subject ?? {};
    // Another push in that same second would leave no trace.
    const stamp = isOwn
      ? pushedAt !== undefined && pushedAt < readAt && String(pushedAt)
      : await repos.ownerConfigStamp(ref.owner);
    if (stamp && !isConfirming && absences.get(key) === stamp) return undefined;
    const bytes = await ((isOwn ? ahead?.ownFile : owners) || read(location));
    // An absence that was read ahead may be from before the push that `stamp` dates.
    const mayBeOlder = isOwn && ahead?.ownFile !== undefined && readAt - (pushedAt ?? 0) <= 2;
    if (bytes || !stamp || mayBeOlder) absences.delete(key);
    else absences.set(key, stamp);
    return bytes;
  };
}

/** Callers append the labels that they create. Only a command about labels needs a fresh list. */
async function knownLabels({ api, ref }: RulesReader, messages: Message[], ahead?: RulesAhead): Promise<string[]> {
  const isAboutLabels = messages.some(({ calls }) =>
    calls.some((call) => ["label", "help"].includes(COMMANDS.resolve(call)?.command.name ?? "label")),
  );
  const known = isAboutLabels ? undefined : (ahead?.labels ?? labels.get(ref.repoId));
  if (known) return known;
  const read = await repositoryLabels(api);
  labels.set(ref.repoId, read);
  return read;
}

/** How long an edited post waits for its webhook, which has the original text. */
const GRACE_SECONDS = 5;
/** How long a new pull request's posts wait for the opening's webhook, which alone names the first head. */
const OPENING_GRACE_SECONDS = 15;
/** An older webhook may have waited in a backup, or been redelivered. */
const FRESH_SECONDS = 2;

const AWAITS_ORIGINAL: Problem = {
  cause: "Slipway has yet to carry out the commands in an edited comment.",
  remedy: "That takes a few seconds.",
};

const AWAITS_OPENING: Problem = {
  cause: "Slipway has yet to carry out its first commands.",
  remedy: "That takes a few seconds.",
};

export const isSeen = (keys: Set<string>, post: Pick<Post, "kind" | "id">): boolean =>
  keys.has(keyOf(post)) || keys.has(seenKey({ ...post, edited: true }));

export async function findMissedCommands(
  api: RepoApi,
  { subject, thread, record }: Pick<ThreadState, "subject" | "thread" | "record">,
  heard: Message[],
): Promise<MissedCommands> {
  const { id, nodeId, author, body, authorIsBot: byBot, createdAt: at } = subject;
  const description: Post = { kind: "description", id, nodeId, author, body, byBot, at };
  const known = new Set([...record.seen, ...heard.map(keyOf)]);
  const found = [...(author === api.app.login ? [] : [description]), ...thread.posts]
    .filter((post) => !isSeen(known, post))
    .map((post) => messageFrom(post, COMMANDS))
    .filter(({ calls }) => calls.length > 0);

  const recent = found.filter((message) => message.at >= record.since);
  const history = found.filter((message) => message.at < record.since);
  const isNew = at >= record.since && subject.readAt - at <= OPENING_GRACE_SECONDS;
  const awaitsOpening = isNew && subject.head && subject.state === "open" && !record.heads.openedWith;
  // A command from a webhook is carried out now, so the commands before it can't wait either.
  const mayWait = awaitsOpening && heard.every(({ calls }) => calls.length === 0);
  if (mayWait && recent.length > 0) return { messages: [], answered: [], history, doubts: [AWAITS_OPENING] };

  const seen = new Set(record.seen);
  const late = heard.filter(
    (message) => message.calls.length > 0 && subject.readAt - message.at > FRESH_SECONDS && !isSeen(seen, message),
  );
  const nodeIds = [...recent, ...late].map((message) => message.nodeId);
  const traces = await readTraces(api, nodeIds);
  const isAnswered = (message: Message) => traces.answered.has(message.nodeId);
  const listed = recent.map((message) => ({ ...message, edited: !traces.unedited.has(message.nodeId) }));
  const messages = listed.filter((message) => !isAnswered(message));
  const settled = messages.filter((message) => !message.edited || subject.readAt - message.at > GRACE_SECONDS);
  const answered = [...listed, ...late].filter(isAnswered);
  return { messages: settled, answered, history, doubts: settled.length < messages.length ? [AWAITS_ORIGINAL] : [] };
}
