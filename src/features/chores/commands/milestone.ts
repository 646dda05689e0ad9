import { openMilestones, setMilestone } from "../../../github/issues.ts";
import type { RepoApi } from "../../../github/repo.ts";
import { sameName } from "../../../lib/text/patterns.ts";
import { listed, quoted } from "../../../lib/text/words.ts";
import { refusal, unquoted } from "../../../policy/commands/command.ts";
import type { ThreadCommand } from "../../shared/feature.ts";

async function numberOf(api: RepoApi, typed: string): Promise<number> {
  const open = await openMilestones(api);
  const found = open.find(({ title }) => title === typed) ?? open.find(({ title }) => sameName(title, typed));
  if (found) return found.number;
  const titles = open.map(({ title }) => quoted(title)).sort();
  throw refusal(
    `This repository has no open milestone ${quoted(typed)}.`,
    titles.length > 0 ? `It has ${listed(titles, "and", 20)}.` : "Create it first.",
  );
}

/** A task without a title clears the milestone. */
export const milestone: ThreadCommand<{ type: "milestone"; title?: string }> = {
  name: "milestone",
  syntax: "NAME|clear",
  summary: "Sets the milestone, or clears it.",
  role: "write",
  who: (role, { milestones }) =>
    milestones?.teams.length ? `${role}, or members of ${listed(milestones.teams.map(quoted), "or")}` : role,
  exempts: ({ isIn }) => isIn("planners"),
  turnedOnBy: { key: "milestones", isSet: ({ milestones }) => milestones !== undefined },
  onIssues: true,
  worksWhenClosed: true,
  decide(_, args) {
    const title = unquoted(args);
    if (!title) throw refusal("That names no milestone.", "Write `/milestone NAME` or `/milestone clear`.");
    return [{ task: { type: "milestone", ...(!sameName(args, "clear") && { title }) } }];
  },
  tasks: {
    milestone: {
      worksWhenClosed: true,
      remaining: (task, wasUndone) =>
        (task.title ? wasUndone("milestoned", "demilestoned") : wasUndone("demilestoned", "milestoned"))
          ? undefined
          : task,
      async run({ api }, { subject }, { title }) {
        await setMilestone(api, subject.number, title ? await numberOf(api, title) : null);
      },
    },
  },
};
