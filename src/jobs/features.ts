import { configSchemaFor, DEFAULT_PREFIXES } from "../config/schema.ts";
import { approval } from "../features/approval/index.ts";
import { backports } from "../features/backports/index.ts";
import { prefixCommand } from "../features/chores/commands/labels.ts";
import { chores } from "../features/chores/index.ts";
import { ci } from "../features/ci/index.ts";
import { commits } from "../features/commits/index.ts";
import { jira } from "../features/jira/index.ts";
import { manifestReview } from "../features/manifest-review/index.ts";
import { mergeQueue } from "../features/merge-queue/index.ts";
import { merging } from "../features/merging/index.ts";
import { releaseNotes } from "../features/release-notes/index.ts";
import type { AnyFeature } from "../features/shared/feature.ts";
import { staging } from "../features/staging/index.ts";
import { CommandSet } from "../policy/commands/command-set.ts";

/** Hooks are called in this order, and help and the status comment follow it. */
export const FEATURES: AnyFeature[] = [
  approval,
  manifestReview,
  merging,
  mergeQueue,
  ci,
  staging,
  chores,
  commits,
  releaseNotes,
  backports,
  jira,
];

export const COMMANDS = new CommandSet(
  FEATURES.flatMap(({ commands }) => commands),
  prefixCommand,
);

export const CONFIG_SCHEMA = configSchemaFor([...COMMANDS.all, ...DEFAULT_PREFIXES.map(prefixCommand)]);
