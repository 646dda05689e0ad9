import { CONFIG_PATH } from "../../config/location.ts";
import { quoted } from "../../lib/text/words.ts";
import { readArguments, refusal } from "../../policy/commands/command.ts";
import type { Command } from "../shared/feature.ts";

export const jiraRefresh: Command<{ type: "jira-refresh" }> = {
  name: "jira",
  syntax: "refresh",
  summary: "Looks up the title's Jira issues again, after a change in Jira.",
  role: "anyone",
  unavailable: ({ config }) =>
    config.jira
      ? undefined
      : {
          cause: "This repository has no Jira set up.",
          remedy: `Add a \`jira\` section to ${quoted(CONFIG_PATH)} on the default branch.`,
        },
  decide(_, args) {
    const { word } = readArguments(jiraRefresh, args, ["refresh"]);
    if (!word) throw refusal("`/jira` does nothing by itself.", "Write `/jira refresh`.");
    return [{ task: { type: "jira-refresh" } }];
  },
  tasks: {
    "jira-refresh": {
      worksWhenClosed: true,
      worksInShadow: true,
      run: (_, { record: { jira } }) => ({ patch: { jira: jira && { ...jira, refresh: true } } }),
    },
  },
};
