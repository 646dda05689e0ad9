import type { Feature } from "../shared/feature.ts";
import { observeCommits } from "./observe.ts";
import { commitRules, type SeenCommits } from "./plan/rules.ts";

export const commits: Feature<SeenCommits> = { commands: [], observe: observeCommits, gate: commitRules };
