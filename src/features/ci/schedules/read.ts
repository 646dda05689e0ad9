// Reads which schedules a repository's configuration asks for.
import { loadConfig } from "../../../config/load.ts";
import type { ReadFile } from "../../../config/location.ts";
import type { Config } from "../../../config/schema.ts";
import { unlessStatus } from "../../../github/errors.ts";
import { refsUnder } from "../../../github/refs.ts";
import type { RepoApi } from "../../../github/repo.ts";
import { fileReader, readRepository } from "../../../github/repository.ts";
import { matchesRef } from "../../../lib/text/patterns.ts";
import type { ReconcileContext } from "../../shared/services.ts";
import { reachOf, schedulesOn, type WantedSchedule } from "./plan/wanted.ts";

const HEADS = "refs/heads/";

export interface Reading {
  /** The repositories whose files were found. */
  sources: string[];
  followsBranches: boolean;
  /** Undefined while the configuration isn't valid. */
  found?: { wanted: WantedSchedule[]; configs: Map<string, Config>; isPublic: boolean };
}

export async function readSchedules(ctx: ReconcileContext, api: RepoApi, hasSchedules: boolean): Promise<Reading> {
  const { ref, configSchema } = ctx;
  const { read, sources } = readingOnce(fileReader(api));
  const general = await loadConfig(configSchema, ref, read);
  const reach = reachOf(general.config);
  const reading = { sources, followsBranches: reach === "any-branch" };
  if (general.problems.length > 0) return reading;
  const found: Reading["found"] = { wanted: [], configs: new Map(), isPublic: false };
  if (reach === "none" && !hasSchedules) return { ...reading, found };

  await ctx.assertUnmoved();
  const repository = await readRepository(api);
  if (!repository) throw new Error("GitHub doesn't show the repository");
  const { defaultBranch, isPublic } = repository;
  // GitHub answers 409 for an empty repository.
  const heads = reach === "any-branch" ? ((await unlessStatus([409], refsUnder(api, HEADS))) ?? []) : [];
  const others = heads.map((head) => head.slice(HEADS.length)).filter((branch) => branch !== defaultBranch);

  // Branches with the same overrides share one validation, which is slow for a large file.
  const byOverrides = new Map([["[]", general]]);
  const patterns = Object.keys(general.config.branches);
  for (const branch of [defaultBranch, ...others]) {
    const overrides = JSON.stringify(patterns.filter((pattern) => matchesRef([pattern], branch)));
    const loaded = byOverrides.get(overrides) ?? (await loadConfig(configSchema, ref, read, branch));
    if (loaded.problems.length > 0) return reading;
    byOverrides.set(overrides, loaded);
    found.configs.set(branch, loaded.config);
    const place = { repoId: ref.repoId, branch, isDefault: branch === defaultBranch };
    found.wanted.push(...schedulesOn(place, loaded.config, general.config));
  }
  return { ...reading, found: { ...found, isPublic } };
}

function readingOnce(fromGitHub: ReadFile): { read: ReadFile; sources: string[] } {
  const files = new Map<string, Buffer | undefined>();
  const sources: string[] = [];
  const read: ReadFile = async (location) => {
    const key = JSON.stringify(location);
    if (files.has(key)) return files.get(key);
    const bytes = await fromGitHub(location);
    files.set(key, bytes);
    if (bytes) sources.push(`${location.owner}/${location.repo}`.toLowerCase());
    return bytes;
  };
  return { read, sources };
}
