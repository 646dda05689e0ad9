// The pages tell the same story as the thread, in a real browser.
import { expect, it } from "vitest";
import { describeInBrowser, signIn, useBrowser } from "../support/browser.ts";
import { describeOnCluster, testCluster } from "../support/cluster.ts";
import { candidates, enqueue, says } from "../support/queue.ts";
import { until, useStage } from "../support/stage.ts";

describeInBrowser("the pages and the thread", () => {
  describeOnCluster("agree", () => {
    const stage = useStage({ cluster: testCluster, env: { SLIPWAY_JOBS_NAMESPACE: "agreeing-pages" } });
    const browser = useBrowser();
    const home = ({ ref }) => `${stage.playground.slipway}/repos/${ref.owner}/${ref.repo}`;
    const job = (run, more) => ({ image: testCluster?.toolboxImage, run, ...more });

    async function visit(address) {
      const { page } = await browser.visitor();
      await page.goto(address);
      return page;
    }
    const textOf = async (page) => (await page.getByRole("main").innerText()).replace(/\s+/g, " ");
    async function read(address) {
      const page = await visit(address);
      return textOf(page).finally(() => page.context().close());
    }
    async function pageOf(pr) {
      await stage.settled(pr);
      return read(`${home(pr.repository)}/pulls/${pr.number}`);
    }
    const waitsFor = async (pr) =>
      /Waits for ((?:[\w/]+(?:, | and ))*[\w/]+)/
        .exec(await pageOf(pr))?.[1]
        .split(/, | and /)
        .sort() ?? [];

    async function isOnListOf(login, { repository }) {
      const page = await visit(`${stage.playground.slipway}/mine`);
      await signIn(page, login);
      const list = page.locator("section", { hasText: "Waiting for me" });
      return (await list.getByText(`harbour/${repository.ref.repo}`, { exact: true }).count()) === 1;
    }

    it.concurrent("once a reviewer has voted, it waits for the approver", async () => {
      const repo = await stage.repository({ files: { OWNERS: "approvers: [ada]\nreviewers: [mira, wanda, tris]\n" } });
      const { pr } = await stage.open(repo);
      const asked = (await pr.get()).requested_reviewers.map(({ login }) => login);
      expect(await waitsFor(pr)).toEqual([...new Set(["ada", ...asked])].sort());

      await stage.client.nextSecond();
      await stage.say(pr, "wanda", "/lgtm");
      expect(await waitsFor(pr)).toEqual(["ada"]);
      expect([await isOnListOf("ada", pr), await isOnListOf("mira", pr)]).toEqual([true, false]);
    });

    it.concurrent("a push hands it back to whoever requested changes or approved", async () => {
      const { pr, copy } = await stage.open(await stage.repository());
      await stage.say(pr, "wes", "/cc tris");
      expect(await waitsFor(pr)).toEqual(["tris"]);
      await stage.say(pr, "wes", "/uncc tris");
      await pr.review("mira", "REQUEST_CHANGES", "Not like this");
      expect(await waitsFor(pr)).toEqual(["wes"]);
      await stage.push(pr, copy, { "change.txt": "two\n" });
      expect(await waitsFor(pr)).toEqual(["mira"]);

      await pr.review("mira", "APPROVE");
      await stage.say(pr, "wes", "/cc tris");
      expect(await waitsFor(pr)).toEqual([]);
      expect(await isOnListOf("tris", pr)).toBe(false);
      await stage.push(pr, copy, { "change.txt": "three\n" });
      expect(await waitsFor(pr)).toEqual(["mira", "tris"]);
      expect(await isOnListOf("mira", pr)).toBe(true);
    });

    it.concurrent("a review that is asked of a team waits for its members", async () => {
      const repo = await stage.repository();
      const team = { org: "harbour", team_slug: "pilots" };
      await repo.api.teams.create({ org: "harbour", name: "pilots" });
      for (const username of ["wanda", "wes"])
        await repo.api.teams.addOrUpdateMembershipForUserInOrg({ ...team, username });
      await repo.api.teams.addOrUpdateRepoPermissionsInOrg({ ...team, ...repo.ref, permission: "push" });
      const { pr } = await stage.open(repo);
      await repo.api.pulls.requestReviewers({ ...pr.ref, team_reviewers: ["pilots"] });
      // Who is in a team is no business of a visitor's.
      expect(await waitsFor(pr)).toEqual(["harbour/pilots"]);
      expect(await isOnListOf("wanda", pr)).toBe(true);
    });

    it.concurrent("a failed Go test leads to its file and its line of the log, and an override keeps it", async () => {
      const report = `<testsuite><testcase classname="sigs.k8s.io/tide/pkg" name="TestTide"><failure>tide_test.go:2: low</failure></testcase></testsuite>`;
      const run = [
        "seq 300",
        "echo '--- FAIL: TestTide (0.00s)'",
        "seq 300",
        `echo '${report}' > "$ARTIFACTS/junit.xml"`,
        "false",
      ];
      const files = { "go.mod": "module sigs.k8s.io/tide\n", "pkg/tide_test.go": "package pkg\n\n" };
      const repo = await stage.repository({ files, config: { jobs: { unit: job(run) } } });
      const { pr } = await stage.open(repo);
      const check = await stage.finished(pr, "slipway/job/unit");
      const { data: annotations } = await repo.api.checks.listAnnotations({ ...repo.ref, check_run_id: check.id });
      expect(annotations).toMatchObject([{ path: "pkg/tide_test.go", start_line: 2 }]);

      const page = await visit(/\[details\]\((.+?)\)/.exec(await says(pr, "failures", "TestTide"))[1]);
      await page.getByRole("link", { name: "In the log" }).click();
      await expect.poll(() => page.locator(".chosen").allTextContents()).toEqual(["--- FAIL: TestTide (0.00s)"]);
      await page.goto(
        (await page.getByRole("link", { name: "junit.xml" }).evaluate(({ href }) => href)).replace("junit.xml", ""),
      );
      expect(await page.locator("meta[name=viewport]").count()).toBe(1);
      expect(await page.locator(".artifacts > li").evaluate((row) => getComputedStyle(row).display)).toBe("flex");

      await stage.say(pr, "ada", "/override unit");
      expect(await pageOf(pr)).toMatch(/unit Failed Overridden by ada/);
      expect(await pageOf(pr)).not.toContain("Passed");
    });

    it.concurrent("a run that times out couldn't finish, wherever it is shown", async () => {
      const repo = await stage.repository({ config: { jobs: { slow: job("sleep 600", { timeout: "2s" }) } } });
      const { pr } = await stage.open(repo);
      const { details_url } = await stage.finished(pr, "slipway/job/slow");
      expect(await pageOf(pr)).toMatch(/slow Couldn't finish/);
      expect(await read(details_url)).toMatch(/slow Couldn't finish/);
    });

    it.concurrent("the queue shows a freeze, a candidate that has ended, and an ejection", async () => {
      const jobs = { e2e: job("test ! -e bad.txt", { on: "queue" }) };
      const repo = await stage.repository({ config: { approval: { lgtm: 0 }, merge: { queue: {} }, jobs } });
      const { pr: bad } = await stage.open(repo, { branch: "bad", files: { "bad.txt": "bad\n" } });
      await enqueue(bad);
      await says(bad, "replies", "left the merge queue");
      expect(await pageOf(bad)).toMatch(/Ejected .*It has left the merge queue, because slipway\/job\/e2e failed/);
      expect(await pageOf(bad)).not.toMatch(/Ready|No checks have reported/);
      const page = await visit(`${home(repo)}/pulls/${bad.number}`);
      await page.getByRole("link", { name: "The run" }).click();
      await page.getByRole("heading", { name: "slipway/job/e2e Failed" }).waitFor();

      const ci = { config: { approval: { lgtm: 0 }, merge: { queue: {}, requiredChecks: ["ci"] } } };
      const other = await stage.repository(ci);
      const pass = (sha) => other.api.repos.createCommitStatus({ ...other.ref, sha, context: "ci", state: "success" });
      const { pr } = await stage.open(other);
      await stage.land(other, { "README.md": "Moved on\n" });
      await pass(await pr.head());
      await enqueue(pr);
      await says(pr, "status", "being tested");
      const [{ sha }] = await until(
        "there is a candidate",
        async () => (await candidates(other)).at(0) && candidates(other),
      );
      expect(await pageOf(pr)).toMatch(
        new RegExp(`Queued .*number 1 in the merge queue.*Candidate ${sha.slice(0, 7)} Under test`),
      );

      await pr.comment("mira", "/freeze for the release");
      await says(pr, "status", "mira has frozen the queue");
      expect(await pageOf(pr)).toMatch(/Frozen .*mira has frozen the queue: for the release/);
      await pass(sha);
      await until("the candidate has passed", async () =>
        /Candidate \w+ Passed/.test(await read(`${home(other)}/queue`)),
      );
      expect(await read(`${home(other)}/queue`)).not.toMatch(/Under test|Testing/);
    });

    it.concurrent("a failed staging update shows the commit that still serves, with its links", async () => {
      const staging = {
        manifests: { paths: ["deploy.yaml"] },
        links: { Console: "https://{{sha}}.staging.example.org" },
      };
      const files = { "deploy.yaml": "{ apiVersion: v1, kind: ConfigMap, metadata: { name: tide } }\n" };
      const repo = await stage.repository({ files, config: { staging } });
      const { pr, copy } = await stage.open(repo);
      const first = await pr.head();
      await pr.comment("mira", `/deploy-staging ${first}`);
      await says(pr, "staging", "is running in staging");
      await stage.push(pr, copy, { "deploy.yaml": "kind: [\n" });
      expect(await says(pr, "staging", "to staging failed")).toContain(`https://${first}.staging.example.org`);

      const page = await visit(`${home(repo)}/staging`);
      expect(await textOf(page)).toMatch(
        new RegExp(`Failed .*\\d\\d:\\d\\d UTC.*${first.slice(0, 7)} is still serving`),
      );
      expect(await page.getByRole("link", { name: "Console" }).getAttribute("href")).toContain(first);
      await pr.close("wes");
      await says(pr, "staging", "has been removed");
    });

    it.concurrent("signing in keeps a log's line, and works from two tabs at once", async () => {
      const repo = await stage.repository({ config: { jobs: { unit: job("seq 5000") } } });
      await repo.api.repos.update({ ...repo.ref, private: true });
      const { details_url } = await stage.finished((await stage.open(repo)).pr, "slipway/job/unit");
      const first = await visit(`${details_url}#L2501`);
      const second = await first.context().newPage();
      await second.goto(home(repo));
      for (const tab of [first, second]) await tab.getByRole("link", { name: "Sign in with GitHub" }).click();
      for (const tab of [first, second]) {
        await tab.getByLabel("Login").fill("tris");
        await tab.getByRole("button", { name: "Sign in" }).click();
      }
      await second.getByRole("heading", { name: "Pull requests" }).waitFor();
      await first.locator("#L2501.chosen").waitFor();
    });

    it.concurrent("old names, trailing slashes and /pulls lead to the page", async () => {
      const repo = await stage.repository();
      const { pr } = await stage.open(repo);
      for (const rest of ["/", "/pulls", "/pulls/"]) expect((await visit(home(repo) + rest)).url()).toBe(home(repo));

      const renamed = (repo) => ({ ref: { owner: "harbour", repo } });
      let name = repo.ref.repo;
      for (const next of ["ebb", "flood"]) {
        await repo.api.repos.update({ owner: "harbour", repo: name, name: next });
        await until("the pages know the name", async () => (await fetch(home(renamed(next)))).ok);
        name = next;
      }
      for (const old of [repo, renamed("ebb")])
        expect((await visit(`${home(old)}/pulls/${pr.number}?x=1`)).url()).toBe(
          `${home(renamed("flood"))}/pulls/1?x=1`,
        );
    });
  });
});
