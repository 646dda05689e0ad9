import { setIssueState, setPullState, setTitle } from "../../../github/issues.ts";
import { matchesName } from "../../../lib/text/patterns.ts";
import { ALSO_THE_AUTHOR, readArguments, refusal } from "../../../policy/commands/command.ts";
import { closingWords } from "../../../policy/commit-messages.ts";
import type { ThreadCommand } from "../../shared/feature.ts";

const MAX_TITLE_LENGTH = 256;

export const retitle: ThreadCommand<{ type: "retitle"; title: string }> = {
  name: "retitle",
  syntax: "TITLE",
  summary: "Changes the title.",
  role: "triage",
  onIssues: true,
  decide(_, title) {
    if (!title) throw refusal("A title can't be empty.", "Write `/retitle TITLE`.");
    if (title.length > MAX_TITLE_LENGTH)
      throw refusal(`GitHub allows a title ${MAX_TITLE_LENGTH} characters.`, "Shorten it.");
    // A title ends up in the merge commit.
    if (closingWords(title)) throw refusal("That title would close an issue.", "Put such words in the description.");
    return [{ task: { type: "retitle", title } }];
  },
  tasks: {
    retitle: {
      worksWhenClosed: true,
      remaining: (task, wasUndone) => (wasUndone("renamed", "renamed", task.title, true) ? undefined : task),
      async run({ api }, { subject }, { title }) {
        await setTitle(api, subject.number, title);
        return { reread: "later" };
      },
    },
  },
};

const NEGLECTED = ["lifecycle/stale", "lifecycle/rotten"];

export const close: ThreadCommand<{ type: "set-state"; state: "open" | "closed"; notPlanned: boolean }> = {
  name: "close",
  syntax: "[not-planned]",
  summary: "Closes it. `not-planned` is for issues.",
  role: "triage",
  who: ALSO_THE_AUTHOR.who,
  exempts: ({ isAuthor, subject }) => isAuthor || subject.labels.some((name) => matchesName(NEGLECTED, name)),
  onIssues: true,
  // An earlier `/reopen` may be waiting to be carried out.
  worksWhenClosed: true,
  decide({ subject, isIssue }, args) {
    const notPlanned = readArguments(close, args, ["not-planned"]).word !== undefined;
    if (notPlanned && !isIssue) throw refusal("Only an issue can be closed as not planned.", "Write `/close`.");
    if (subject.state === "merged") throw refusal("This pull request is merged.", "There is nothing left to close.");
    return [{ task: { type: "set-state", state: "closed", notPlanned } }];
  },
  tasks: {
    "set-state": {
      worksWhenClosed: true,
      remaining: (task, wasUndone) =>
        (task.state === "open" ? wasUndone("reopened", "closed") : wasUndone("closed", "reopened")) ? undefined : task,
      async run({ api }, { subject: { number }, isIssue }, { state, notPlanned }) {
        await (isIssue ? setIssueState(api, number, state, notPlanned) : setPullState(api, number, state));
        return { reread: "now" };
      },
    },
  },
};

export const reopen: typeof close = {
  name: "reopen",
  syntax: "",
  summary: "Reopens it.",
  role: "triage",
  ...ALSO_THE_AUTHOR,
  onIssues: true,
  worksWhenClosed: true,
  decide({ subject }, args) {
    readArguments(reopen, args, []);
    if (subject.state === "merged")
      throw refusal("This pull request is merged.", "Open a new one for further changes.");
    return [{ task: { type: "set-state", state: "open", notPlanned: false } }];
  },
  tasks: close.tasks,
};
