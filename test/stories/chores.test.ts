import { describe, expect, test } from "vitest";
import { PullRequest } from "../../playground/client/index.ts";
import { commentSays } from "../support/says.ts";
import { until, useStage } from "../support/stage.ts";

const stage = useStage();
const ACCEPTED = ["+1"];
const REFUSED = ["confused"];
const logins = (people) => people.map(({ login }) => login).sort();

async function repositoryWithLabels(names, config) {
  const repo = await stage.repository({ config });
  for (const name of names) await repo.api.issues.createLabel({ ...repo.ref, name, color: "cccccc" });
  return repo;
}

describe.concurrent("the commands that Prow's users know", () => {
  test("people are assigned and asked to review, and those whom GitHub passes over are named", async () => {
    const { pr } = await stage.open(await stage.repository(), { body: "A change.\n\n/cc @mira" });
    expect(await stage.say(pr, "wanda", "/assign\n/assign @tris, mira\n/unassign tris\n/cc")).toEqual(ACCEPTED);
    expect(logins((await pr.get()).assignees)).toEqual(["mira", "wanda"]);
    expect(logins((await pr.get()).requested_reviewers)).toEqual(["mira", "wanda"]);

    expect(await stage.say(pr, "wes", "/uncc mira\n/cc otto tris wes\n/assign olga")).toEqual(["+1", "confused"]);
    expect(logins((await pr.get()).requested_reviewers)).toEqual(["tris", "wanda"]);
    const replies = await stage.text(pr, "replies");
    expect(replies).toContain("won't request a review from otto and wes");
    expect(replies).toContain("didn't assign olga");
  });

  test("label commands take the labels that exist, from those who may set them", async () => {
    const labels = [
      "kind/bug",
      "kind/Feature",
      "team/dock",
      "triage/accepted",
      "good first issue",
      "do-not-merge/legal",
    ];
    const config = { labels: { prefixes: ["kind", "team", "triage", "area"], require: { notes: ["no-notes"] } } };
    const { pr } = await stage.open(await repositoryWithLabels(labels, config));
    expect(await stage.text(pr, "status")).toMatch(/`\/kind NAME.*`\/team NAME/s);
    expect(await stage.text(pr, "status")).not.toContain("/area");

    const typed = "/KIND Bug feature\n/team dock\n/remove-kind bug\n/label no-notes\n/sig apps";
    expect(await stage.say(pr, "otto", typed)).toEqual(ACCEPTED);
    expect(await stage.say(pr, "tris", "/label good first issue\n/label do-not-merge/legal")).toEqual(ACCEPTED);
    const expected = ["do-not-merge/legal", "good first issue", "kind/Feature", "no-notes", "team/dock"];
    expect((await pr.labels()).sort()).toEqual(expected);

    const refusals = {
      "/kind bgu": "Did you mean `kind/bug`?",
      "/area api": "has no `area/…` labels",
      "/triage accepted": "takes the triage role",
      "/remove-label do-not-merge/legal": "takes the triage role",
      "/label lgtm": "shows what Slipway has recorded",
    };
    expect(await stage.say(pr, "otto", Object.keys(refusals).join("\n"))).toEqual(REFUSED);
    const lines = (await stage.text(pr, "replies")).split("\n");
    for (const [command, why] of Object.entries(refusals))
      expect(lines.find((line) => line.includes(command))).toContain(why);
    expect((await pr.labels()).sort()).toEqual(expected);
  });

  test("a pull request is retitled, closed and reopened, and is work in progress while its title says so", async () => {
    const { pr } = await stage.open(await stage.repository(), { by: "otto", title: "[WIP] Lift more" });
    expect(await pr.labels()).toEqual(["do-not-merge/work-in-progress"]);
    expect((await pr.check("slipway/gate")).output.summary).toContain("Take `WIP` out of the title");

    expect(await stage.say(pr, "olga", "/retitle Mine now\n/close")).toEqual(REFUSED);
    expect(await stage.say(pr, "tris", "/retitle Fixes #12\n/retitle\n/close not-planned")).toEqual(REFUSED);
    expect(await stage.say(pr, "tris", "/retitle Wipe the deck")).toEqual(ACCEPTED);
    expect(await pr.get()).toMatchObject({ title: "Wipe the deck", state: "open", labels: [] });

    await stage.say(pr, "otto", "/close");
    expect((await pr.get()).state).toBe("closed");
    await stage.say(pr, "otto", "/reopen");
    expect((await pr.get()).state).toBe("open");
    expect(await stage.text(pr, "status")).toContain("needs an lgtm");
  });

  test("needs-rebase comes when the base moves into conflict, and goes when that is resolved", async () => {
    const repo = await stage.repository();
    const { pr, copy } = await stage.open(repo, { files: { "README.md": "Mine\n" } });
    await stage.land(repo, { "README.md": "Theirs\n" });
    await stage.settled(pr);
    expect(await pr.labels()).toEqual(["needs-rebase"]);

    await copy.git("pull", "--rebase", "--strategy-option=theirs", "origin", "main");
    await copy.forcePush();
    await stage.settled(pr);
    expect(await pr.labels()).toEqual([]);
  });

  test("on an issue, the commands that make sense work and the others are refused", async () => {
    const repo = await repositoryWithLabels(["kind/bug"]);
    const otto = stage.client.as("otto").issues;
    const { number } = (await otto.create({ ...repo.ref, title: "It sinks", body: "Glug.\n\n/kind bug\n/assign wes" }))
      .data;
    const issue = { ...repo.ref, issue_number: number };
    const read = async () => (await otto.get(issue)).data;
    await until("it is assigned", async () => (await read()).assignees.length > 0);
    expect(await read()).toMatchObject({ labels: [{ name: "kind/bug" }], assignees: [{ login: "wes" }], comments: 0 });

    await otto.createComment({ ...issue, body: "/lgtm\n/close not-planned\n/help" });
    await until("Slipway has answered twice", async () => (await read()).comments === 3);
    expect(await read()).toMatchObject({ state: "closed", state_reason: "not_planned" });
    const [, replies, help] = (await otto.listComments(issue)).data.map(({ body }) => body);
    expect(replies).toContain("is for pull requests");
    expect(help).toContain("/retitle");
    expect(help).not.toContain("/merge");
  });
});

describe.concurrent("Prow's habits, once they are turned on", () => {
  const needs = { label: "needs-kind", unless: "kind/*" };
  const join = (org, username) => stage.client.as("ada").orgs.setMembershipForUser({ org, username });

  /** The client's pull request does for an issue too, as far as comments and labels go. */
  async function openIssue(repo, body) {
    const { data } = await stage.client.as("otto").issues.create({ ...repo.ref, title: "It sinks", body });
    const thread = new PullRequest(repo, data.number);
    const read = async () => (await repo.api.issues.get(thread.issue)).data;
    const has = (...names) =>
      until(`it has just ${names}`, async () => {
        expect((await read()).labels.map(({ name }) => name).sort()).toEqual(names);
        return true;
      });
    return { thread, read, has };
  }

  test("an issue is triaged, offered to newcomers, left to rot and closed", async () => {
    const repo = await repositoryWithLabels(["kind/bug"], { labels: { lifecycle: true, helpWanted: true, needs } });
    const { thread, read, has } = await openIssue(repo, "Glug.");
    await has("needs-kind");
    await thread.comment("olga", "/kind nosuch bug\n/good-first-issue\n/lifecycle stale\n/lifecycle rotten");
    await has("good first issue", "help wanted", "kind/bug", "lifecycle/rotten");
    await commentSays(thread, "replies", "added only `kind/bug`. This repository has no label `kind/nosuch`");

    await thread.unlabel("tris", "kind/bug");
    await has("good first issue", "help wanted", "lifecycle/rotten", "needs-kind");
    await thread.comment("olga", "/remove-help\n/close");
    await has("lifecycle/rotten", "needs-kind");
    await until("it is closed", async () => (await read()).state === "closed");
  });

  test("without them, an issue's opening and labels cost only a look at the configuration", async () => {
    const repo = await repositoryWithLabels(["kind/bug"], { approval: { lgtm: 0 } });
    const { thread } = await openIssue(repo, "Glug.");
    await thread.label("tris", "kind/bug");
    const { id } = (await repo.api.repos.get(repo.ref)).data;
    await stage.playground.hub.webhooksSettled();
    await until("Slipway is idle", async () => !(await stage.probe.isBusyWith(`${id}-${thread.number}`)));
    expect((await stage.requests(repo)).filter(({ path }) => /\/(issues|labels)/.test(path))).toEqual([]);
  });

  test("a team's member sets a milestone, and a crowd is assigned as far as it fits", async () => {
    const repo = await stage.repository({ config: { milestones: { teams: ["harbour/nosuch", "harbour/planners"] } } });
    await stage.client.as("pia").teams.create({ org: "harbour", name: "planners" });
    await repo.api.issues.createMilestone({ ...repo.ref, title: "Spring tide" });
    await repo.api.issues.createMilestone({ ...repo.ref, title: "Neap", state: "closed" });
    const crew = Array.from({ length: 11 }, (_, index) => `hand${index}`);
    await Promise.all(crew.map((login) => repo.addCollaborator(login)));
    const { thread, read } = await openIssue(repo, `/milestone Spring tide\n/assign olga ${crew.join(" ")}`);
    expect(await commentSays(thread, "replies", "didn't assign olga and hand10")).toContain("You have no role here");
    expect(await read()).toMatchObject({ milestone: null, assignees: { length: 10 } });

    await thread.comment("pia", "/milestone spring tide\n/milestone Neap");
    await commentSays(thread, "replies", "no open milestone `Neap`. It has `Spring tide`.");
    expect((await read()).milestone.title).toBe("Spring tide");
    await thread.comment("wes", "/milestone clear");
    await until("it has no milestone", async () => (await read()).milestone === null);
  });

  test("a pull request waits for its kind and a better message, and lands as its label says", async () => {
    const config = {
      labels: { needs, block: ["needs-kind", "do-not-merge/*"] },
      commits: { refuse: "closing-keywords", signOff: true },
      merge: { methodLabels: { squash: "squash-it" } },
      approval: { readersVote: true },
    };
    const repo = await repositoryWithLabels(["kind/bug"], config);
    await repo.addCollaborator("rita", "pull");
    const { pr, copy } = await stage.open(repo, { title: "Fixes #9", body: "/merge\n/label squash-it" });
    expect(await stage.say(pr, "rita", `/lgtm ${await copy.head()}`)).toEqual(ACCEPTED);
    const shown = ["dco-signoff: no", "do-not-merge/invalid-commit-message", "lgtm", "needs-kind", "squash-it"];
    expect((await pr.labels()).sort()).toEqual(shown);
    const gate = await stage.gate(pr);
    expect(gate).toContain("Its title would close an issue");
    expect(gate).not.toContain("invalid-commit-message");

    await copy.git(...gate.match(/`git (rebase --signoff \w+)`/)[1].split(" "));
    await copy.forcePush();
    await stage.say(pr, "wes", "/retitle Mend it");
    expect((await pr.labels()).sort()).toEqual(["dco-signoff: yes", "lgtm", "needs-kind", "squash-it"]);
    expect((await pr.get()).merged).toBe(false);
    await pr.comment("wes", "/kind bug");
    await stage.merged(pr);
    expect((await repo.api.repos.getCommit({ ...repo.ref, ref: "main" })).data.parents).toHaveLength(1);
  });

  test("the merge queue follows the label, and a backport's commits aren't checked again", async () => {
    const commits = { signOff: true, signOffExempt: "collaborators" };
    const merge = { queue: true, methodLabels: { squash: "squash-it" } };
    const repo = await stage.repository({ config: { commits, merge, approval: { lgtm: 0 } } });
    await (await repo.clone()).git("push", "origin", "HEAD:refs/heads/v1");
    const { pr } = await stage.open(repo, { body: "/label squash-it\n/merge\n/cherry-pick v1" });
    await stage.merged(pr);
    expect((await repo.api.repos.getCommit({ ...repo.ref, ref: "main" })).data.parents).toHaveLength(1);
    await commentSays(pr, "backports", "#2");
    const backport = new PullRequest(repo, 2);
    await stage.settled(backport);
    expect(await backport.labels()).toEqual(["dco-signoff: yes"]);
  });

  test("members run jobs and skip the sign-off, and an outsider gains nothing by a member's address", async () => {
    const jobs = {
      plain: { image: "toolbox", run: "make" },
      secret: { image: "toolbox", run: "make", secrets: "key" },
    };
    const commits = { signOff: true, signOffExempt: "members" };
    const repo = await stage.repository({ config: { jobs, commits, trust: { members: true, orgs: "dockyard" } } });
    await stage.client.as("ada").teams.create({ org: "dockyard", name: "founders" });
    await Promise.all([join("harbour", "mel"), join("dockyard", "dora")]);
    const [{ pr: own }, { pr, copy }] = await Promise.all(
      ["mel", "otto"].map((by) => stage.open(repo, { by, files: { [by]: by } })),
    );
    const waits = async (pull, job) => JSON.stringify((await pull.check(`slipway/job/${job}`)).output);
    expect(await waits(own, "plain")).not.toContain("runs no code yet");
    expect(await waits(own, "secret")).toContain("nobody with write access has consented");
    expect(await own.labels()).toEqual(["dco-signoff: yes"]);

    await copy.git("commit", "--amend", "--no-edit", "--author=mel <mel@example.org>");
    await copy.forcePush();
    const consent = `/ok-to-test ${await copy.head()}`;
    expect(await stage.say(pr, "dora", consent)).toEqual(REFUSED);
    expect(await waits(pr, "plain")).toContain("in no trusted organisation");
    expect(await pr.labels()).toEqual(["dco-signoff: no"]);
    await stage.client.as("dora").orgs.setPublicMembershipForAuthenticatedUser({ org: "dockyard", username: "dora" });
    expect(await stage.say(pr, "dora", consent)).toEqual(ACCEPTED);
    expect(await waits(pr, "plain")).not.toContain("runs no code yet");
    expect(await waits(pr, "secret")).toContain("nobody with write access has consented");
  });
});
