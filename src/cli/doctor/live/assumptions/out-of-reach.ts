// What an App can't try safely, or alone. These are in every report, so that it claims no more than it has shown.
import { type Assumption, notSettled } from "../assumption.ts";

const ENTRIES = [
  {
    id: "content-limit",
    claim: "Edits of comments and writes of check runs count towards the limit on creating content.",
    matters: "Slipway paces every write as if they did. It could go faster if they don't.",
    reason: "GitHub shows that count only by refusing, and breaking a rate limit on purpose can get an App banned.",
  },
  {
    id: "default-branch",
    claim: "A fast-forward marks the pull requests in it as merged on the default branch, as GitHub documents.",
    matters: "The queue lands merge commits that way.",
    reason: "This command never writes to the default branch.",
  },
  {
    id: "protection",
    claim: "Branch protection goes by the newest check run of a name, and lets a commit that has passed be pushed.",
    matters: "A closed gate must stop the merge button, and the queue must be able to land.",
    reason: "Protecting a branch needs the administration permission, which the App doesn't have.",
  },
  {
    id: "github-queue",
    claim: "GitHub's own merge queue takes the gate that Slipway reports on a group.",
    matters: "A repository that uses that queue and requires the gate would stall without it.",
    reason: "Turning that queue on needs the administration permission.",
  },
  {
    id: "renames",
    claim: "A token that is asked for by a repository's id tells where the repository is after a rename or transfer.",
    matters: "Slipway follows a repository that way.",
    reason: "This command never changes the repository itself.",
  },
  {
    id: "fork-pushes",
    claim: "The App can push to a person's fork that allows edits by maintainers.",
    matters: "`/rebase` and `/regenerate` push there, and say what to do by hand when they can't.",
    reason: "It needs a pull request from a person's fork.",
  },
  {
    id: "fork-deployments",
    claim: "A Deployment of a fork's commit starts that commit's own workflows.",
    matters: "Staging makes no Deployment for an outsider's commit. Nothing breaks if this doesn't hold.",
    reason: "It needs a pull request from a person's fork.",
  },
  {
    id: "review-commit",
    claim: "After a force-push, the list of reviews can name the new head for an old approval.",
    matters: "Slipway doubts the listed commit. Nothing breaks if this doesn't hold.",
    reason: "An App can't approve its own pull request.",
  },
  {
    id: "actions",
    claim: "The App can rerun a workflow's failed jobs, and release a run that is held for approval.",
    matters: "`/retest` and `/ok-to-test` do so.",
    reason: "This command adds no workflow, since one would run with the repository's secrets and on its runners.",
  },
  {
    id: "browser",
    claim: "Creating the App from a manifest, signing in and an Enterprise Server's private mode work as documented.",
    matters: "`slipway setup` and the pages of private repositories use them.",
    reason: "They need a person with a browser.",
  },
];

export const OUT_OF_REACH: Assumption[] = ENTRIES.map(({ reason, ...entry }) => ({
  ...entry,
  settle: async () => notSettled(reason),
}));
