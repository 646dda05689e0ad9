import { z } from "zod";
import { invalid } from "../errors.ts";
import { type Issue, timestamp } from "../model.ts";
import { announce, READ_ISSUES, writeIssues } from "../posts.ts";
import { created, input, paged, type RepoCall, repoRoute, signedIn } from "../route.ts";
import { milestoneView } from "../views/issues.ts";

export function setMilestone(call: RepoCall, issue: Issue, number: number | null): void {
  const { hub, repo } = call;
  const [from, to] = [issue.milestone, repo.milestones.find((each) => each.number === number)];
  if (number !== null && !to) throw invalid("Issue", "milestone", "milestone is invalid", "invalid");
  if (from === to) return;
  issue.milestone = undefined;
  if (from) announce(hub, issue, "demilestoned", signedIn(call), { milestone: milestoneView(repo, from) });
  issue.milestone = to;
  if (to) announce(hub, issue, "milestoned", signedIn(call), { milestone: milestoneView(repo, to) });
}

export const milestoneRoutes = [
  repoRoute("GET /milestones", READ_ISSUES, (call) => {
    const wanted = call.query("state") ?? "open";
    const milestones = call.repo.milestones.filter(({ state }) => wanted === "all" || state === wanted);
    return paged(call, milestones, (milestone) => milestoneView(call.repo, milestone));
  }),
  repoRoute("POST /milestones", writeIssues("write"), (call) => {
    const { hub, repo } = call;
    const asked = input(
      call,
      z.object({ title: z.string().min(1), state: z.enum(["open", "closed"]).default("open") }),
    );
    if (repo.milestones.some(({ title }) => title === asked.title))
      throw invalid("Milestone", "title", "title already exists", "already_exists");
    const number = repo.milestones.length + 1;
    const milestone = { ...asked, id: hub.nextId(), number, creator: signedIn(call), createdAt: timestamp() };
    repo.milestones.push(milestone);
    return created(milestoneView(repo, milestone));
  }),
];
