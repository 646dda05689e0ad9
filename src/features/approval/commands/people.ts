import { addAssignees, changeReviewRequests, removeAssignees } from "../../../github/issues.ts";
import { unique } from "../../../lib/collections.ts";
import { sameName } from "../../../lib/text/patterns.ts";
import { listed, quoted } from "../../../lib/text/words.ts";
import { refusal, type ThreadContext, wordsOf } from "../../../policy/commands/command.ts";
import type { Command, ThreadCommand } from "../../shared/feature.ts";

/** A refused review request is tried again for each name alone. */
const MAX_REVIEWERS = 10;
const LOGIN = /^[\w-]{1,39}$/;
const LOGIN_OR_TEAM = /^[\w-]{1,39}(\/[\w.-]+)?$/;

/** Defaults to the commenter. */
function readPeople({ speaker }: ThreadContext, args: string, form: RegExp, most = Infinity): string[] {
  const names = unique(wordsOf(args).map((name) => name.replace(/^@/, "")));
  const odd = names.find((name) => !form.test(name));
  if (odd !== undefined)
    throw refusal(`${quoted(odd)} is not a login.`, "Give only logins, and put any remark on a line of its own.");
  if (names.length > most) throw refusal(`That names more than ${most} people.`, "Name fewer.");
  return names.length > 0 ? names : [speaker];
}

export interface Assign {
  type: "assign";
  logins: string[];
  undo: boolean;
  /** Nobody asked for the assignment, so nobody is told if it fails. */
  incidental?: true;
}

export const assign: ThreadCommand<Assign> = {
  name: "assign",
  undo: "unassign",
  syntax: "[LOGIN…]",
  summary: "Assigns people, or you.",
  role: "anyone",
  onIssues: true,
  worksWhenClosed: true,
  decide: (context, args) => [
    { task: { type: "assign", logins: readPeople(context, args, LOGIN), undo: context.undo } },
  ],
  tasks: {
    assign: {
      worksWhenClosed: true,
      remaining(task, wasUndone) {
        const [done, undone] = task.undo ? ["unassigned", "assigned"] : ["assigned", "unassigned"];
        const logins = task.logins.filter((login) => !wasUndone(done, undone, login));
        return logins.length > 0 ? { ...task, logins } : undefined;
      },
      async run({ api }, { subject: { number } }, { logins, undo, incidental }) {
        if (undo) await removeAssignees(api, number, logins);
        const passedOver = undo ? [] : await addAssignees(api, number, logins);
        if (incidental) return;
        // The pages say whom the pull request waits for.
        if (passedOver.length === 0) return { reread: "later" };
        throw refusal(
          `GitHub didn't assign ${listed(passedOver)}.`,
          "Only collaborators and people who have commented here can be assigned, and ten at most.",
        );
      },
    },
  },
};

export const cc: Command<{ type: "request-review"; names: string[]; undo: boolean }> = {
  name: "cc",
  undo: "uncc",
  syntax: "[LOGIN|ORG/TEAM…]",
  summary: "Requests a review from people, or from you.",
  role: "anyone",
  decide: (context, args) => [
    {
      task: {
        type: "request-review",
        names: readPeople(context, args, LOGIN_OR_TEAM, MAX_REVIEWERS),
        undo: context.undo,
      },
    },
  ],
  tasks: {
    "request-review": {
      async run({ api }, { pull, ref }, { names, undo }) {
        // GitHub takes a team by its slug alone, which in another organisation is another team.
        const foreign = names.filter((name) => name.includes("/") && !sameName(name.replace(/\/.*/, ""), ref.owner));
        const askable = names.filter((name) => !foreign.includes(name));
        const refused = [
          ...foreign,
          ...(askable.length > 0 ? await changeReviewRequests(api, pull.number, askable, undo) : []),
        ];
        if (refused.length === 0) return { reread: "later" };
        throw refusal(
          `GitHub won't ${undo ? "withdraw a review request to" : "request a review from"} ${listed(refused)}.`,
          "Only this repository's collaborators and teams can be asked, and never the author.",
        );
      },
    },
  },
};
