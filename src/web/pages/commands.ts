// The command reference, as one repository's configuration has it.
import type { Context } from "hono";
import { html } from "hono/html";
import { LRUCache } from "lru-cache";
import { loadConfig, withoutInherited } from "../../config/load.ts";
import type { Config } from "../../config/schema.ts";
import { repositoryLabels } from "../../github/issues.ts";
import { fileReader } from "../../github/repository.ts";
import { COMMANDS, CONFIG_SCHEMA } from "../../jobs/features.ts";
import type { Problem } from "../../lib/problem.ts";
import type { RepoRef } from "../../lib/pull-ref.ts";
import { listed, quoted } from "../../lib/text/words.ts";
import type { AnyCommand, RepoRules } from "../../policy/commands/command.ts";
import { leastRole, whoMayUse } from "../../policy/commands/permissions.ts";
import { labelDefinitions } from "../../policy/labels.ts";
import { Allowance, Limited } from "../limits/allowance.ts";
import type { RepoEnv, Site } from "../site.ts";
import { page } from "./layout.ts";
import { type Content, type Html, heading, notice, problemList, rows, section, sentence } from "./parts.ts";

const TITLE = "Commands";
/** Anyone can load a public repository's page, and mustn't spend the App's quota by it. */
const KEEP_MS = 60_000;

type Rules = RepoRules & { problems: Problem[] };

async function readRules({ github }: Site, repo: RepoRef): Promise<Rules> {
  const api = await github.repo(repo);
  const [{ config, problems }, labels] = await Promise.all([
    loadConfig(CONFIG_SCHEMA, repo, fileReader(api)),
    repositoryLabels(api),
  ]);
  const repoLabels = [...labels, ...labelDefinitions(config).map(({ name }) => name)];
  const hasOwners = config.approval.owners !== "off";
  return { config, problems: withoutInherited(problems), repoLabels, hasOwners, isIssue: false };
}

const usage = ({ name, syntax }: AnyCommand): Html =>
  html`<p class="usage"><b>/${name}</b> <span class="muted">${syntax}</span></p>`;

function commandRow(command: AnyCommand, rules: Rules): Html {
  const { summary, undo, aliases = {}, onIssues, issuesOnly } = command;
  const others = Object.keys(aliases).map((alias) => quoted(`/${alias}`));
  const remarks = [
    undo && `${quoted(`/${undo}`)} undoes it.`,
    others.length > 0 && `See also ${listed(others)}.`,
    onIssues && (issuesOnly ? "It works only on issues." : "It works on issues too."),
    // Whether there are owners depends on the pull request's base branch.
    command.unavailable?.({ ...rules, hasOwners: false }) && "It needs owners on the base branch.",
  ];
  return html`${usage(command)}<div class="grow"><p>${sentence([summary, ...remarks].filter(Boolean).join(" "))}</p>
    <p class="meta"><span><b>Who:</b> ${sentence(whoMayUse(command, rules.config))}</span></p></div>`;
}

function offRow(command: AnyCommand, rules: Rules): Html {
  const problem = leastRole(command, rules.config) === "off" ? undefined : command.unavailable?.(rules);
  const { turnedOnBy } = command;
  const why =
    turnedOnBy && !turnedOnBy.isSet(rules.config)
      ? `${quoted(turnedOnBy.key)} in the configuration turns it on.`
      : problem
        ? `${problem.cause} ${problem.remedy}`
        : "This repository has turned it off under `commands`.";
  return html`${usage(command)}<div class="grow"><p class="muted">${sentence(why)}</p></div>`;
}

function labelRules({ labels }: Config): Content {
  const items = Object.entries(labels.require).map(
    ([name, group]) =>
      html`<div class="grow"><p>Each pull request needs one <b>${name}</b> label:</p><ul class="causes">${Object.entries(
        group,
      ).map(([label, meaning]) => html`<li><code>${label}</code> ${meaning}</li>`)}</ul></div>`,
  );
  if (labels.block.length > 0)
    items.push(
      html`<p>${sentence(`A label matching ${listed(labels.block.map(quoted), "or")} blocks the merge.`)}</p>`,
    );
  return items.length > 0 && section("Labels", rows(items));
}

export function commandsPage(site: Site): (context: Context<RepoEnv>) => Promise<Response> {
  // Promises are kept, so that a read which failed isn't repeated either.
  const reads = new LRUCache<number, Promise<Rules>, RepoRef>({
    max: 200,
    ttl: KEEP_MS,
    memoMethod: (_id, _stale, { context: repo }) => readRules(site, repo),
  });
  // A reading takes a few calls, and a server may have hundreds of repositories.
  const readings = new Allowance({ burst: 40, perSecond: 1 / 20 });
  return async (context) => {
    const repo = context.get("repo");
    const waitMs = reads.has(repo.repoId) ? 0 : readings.take(context.get("visitor"));
    if (waitMs > 0) throw new Limited(waitMs);
    const rules = await reads.memo(repo.repoId, { context: repo });
    const on = [
      ...COMMANDS.enabled(rules),
      ...COMMANDS.enabled({ ...rules, isIssue: true }).filter(({ issuesOnly }) => issuesOnly),
    ];
    const off = COMMANDS.all.filter((command) => !on.includes(command));
    const body = [
      heading(TITLE, "Start any line of a new comment with a command. These are the default branch's rules."),
      rules.problems.length > 0 &&
        notice("bad", [
          html`<p><b>The configuration is broken,</b> so these are the defaults, and most wait for its repair.</p>`,
          problemList(rules.problems),
        ]),
      section("Available here", rows(on.map((command) => commandRow(command, rules))), on.length),
      labelRules(rules.config),
      off.length > 0 && section("Not available here", rows(off.map((command) => offRow(command, rules))), off.length),
    ];
    return page(context, site, { title: TITLE, repo, section: "commands", body });
  };
}
