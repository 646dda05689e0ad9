// One project on GitHub: its repository, its branches and its outside CI.
import { stringify } from "yaml";
import type { Client } from "../../client/index.ts";
import {
  ADMIN,
  INSIDER,
  MAIN,
  MAINTAINER,
  OUTSIDER,
  PRESSER,
  type Project,
  RELEASE,
  REVIEWER,
  type Result,
} from "./deeds.ts";

const CHECK = "unit";

export class Site {
  readonly client: Client;
  readonly project: Project;
  readonly at: { owner: string; repo: string };
  /** Where the author's branches are: the repository, or a fork. */
  readonly home: { owner: string; repo: string };
  /** Where branches start. Both bases are ahead of it, so that `/rebase` has work to do. */
  #root = "";
  #files = 0;

  constructor(client: Client, project: Project) {
    this.client = client;
    this.project = project;
    this.at = { owner: `${project.name}-org`, repo: project.name };
    this.home = project.story.author === OUTSIDER ? { ...this.at, owner: OUTSIDER } : this.at;
  }

  async create(config: object): Promise<void> {
    const { at, project } = this;
    const { repos, git, pulls } = this.client.as(ADMIN);
    await repos.createInOrg({ org: at.owner, name: at.repo });
    const removed = project.story.deeds.flatMap((deed) => (deed.do === "remove" ? [deed.who] : []));
    for (const username of [MAINTAINER, REVIEWER, PRESSER, INSIDER, ...removed])
      await repos.addCollaborator({ ...at, username, permission: "push" });
    this.#root = await this.#write(ADMIN, at, undefined, ".github/slipway.yml", stringify(config));
    await git.createRef({ ...at, ref: `refs/heads/${RELEASE}`, sha: this.#root });
    for (const branch of [MAIN, RELEASE]) await this.#write(ADMIN, at, branch);

    if (project.ci !== "none") {
      await git.createRef({ ...at, ref: "refs/heads/earlier", sha: this.#root });
      await this.report(await this.#write(ADMIN, at, "earlier"), "success");
      const { number } = (await pulls.create({ ...at, head: "earlier", base: MAIN, title: "An earlier change" })).data;
      await pulls.merge({ ...at, pull_number: number });
    }
    if (this.home !== at) await this.client.as(OUTSIDER).repos.createFork(at);
    for (const branch of project.isProtected ? [MAIN, RELEASE] : [])
      await repos.updateBranchProtection({
        ...{ ...at, branch, enforce_admins: true, required_pull_request_reviews: null, restrictions: null },
        required_status_checks: { strict: false, contexts: ["slipway/gate"] },
      });
  }

  /** Starts a branch of the author's with one commit, and gives that. */
  async branch(name: string): Promise<string> {
    await this.#author.git.createRef({ ...this.home, ref: `refs/heads/${name}`, sha: this.#root });
    return this.push(name);
  }

  push(branch: string): Promise<string> {
    return this.#write(this.project.story.author, this.home, branch);
  }

  async forcePush(branch: string, sha: string): Promise<void> {
    await this.#author.git.updateRef({ ...this.home, ref: `heads/${branch}`, sha, force: true });
  }

  async open(branch: string, base: string): Promise<number> {
    const head = `${this.home.owner}:${branch}`;
    return (await this.#author.pulls.create({ ...this.at, head, base, title: `Change ${branch}` })).data.number;
  }

  async report(sha: string, result: Result): Promise<void> {
    const { at } = this;
    if (this.project.ci === "statuses") {
      if (result === "skipped" || result === "namesakes") throw new Error(`A status can't be ${result}.`);
      await this.client.as(ADMIN).repos.createCommitStatus({ ...at, sha, state: result, context: CHECK });
      return;
    }
    const conclusions = result === "namesakes" ? ["failure", "skipped"] : [result];
    const jobs = conclusions.map((conclusion) => ({ name: CHECK, conclusion }));
    const response = await fetch(
      `${this.client.addresses.git}/_playground/repos/${at.owner}/${at.repo}/workflow-runs`,
      {
        method: "POST",
        body: JSON.stringify({ head_sha: sha, name: "CI", jobs }),
      },
    );
    if (!response.ok) throw new Error(await response.text());
  }

  get #author() {
    return this.client.as(this.project.story.author);
  }

  /** By default a new file, so that nothing conflicts and no push is a pure rebase. */
  async #write(by: string, at: Site["at"], branch?: string, path = `${++this.#files}.txt`, text = path) {
    const file = { branch, path, message: `Add ${path}`, content: Buffer.from(text).toString("base64") };
    return (await this.client.as(by).repos.createOrUpdateFileContents({ ...at, ...file })).data.commit.sha ?? "";
  }
}
