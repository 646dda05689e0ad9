// Prow's plugins for one repository, as Slipway's keys. Each plugin is accounted for.
import { overlay } from "../../../config/fragments.ts";
import { unique } from "../../../lib/collections.ts";
import { hasName, REGEX, sameName } from "../../../lib/text/patterns.ts";
import { quoted } from "../../../lib/text/words.ts";
import type { Keys } from "./compact.ts";
import { ownerOf, type ProwPlugins, scoped } from "./prow-config.ts";

interface Counterpart {
  keys?: Keys;
  /** How it differs. */
  notes?: (string | false | undefined)[];
}

/** Prow takes the first entry that names the repository, or else the first that names its organisation. */
const entryFor = <Entry extends { repos: string[] }>(entries: Entry[], repo: string): Entry | undefined =>
  [repo, ownerOf(repo)].flatMap((name) => entries.find(({ repos }) => hasName(repos, name)) ?? [])[0];

const asBot = (app: string) => `${app.replace(/\[bot\]$/, "")}[bot]`;

const skipsCollaborators = ({ owners }: ProwPlugins, repo: string): boolean =>
  [repo, ownerOf(repo)].some((name) => hasName(owners.skip_collaborators, name));

const builtIn =
  (...notes: string[]) =>
  (): Counterpart => ({ notes });

const COUNTERPARTS: Record<string, (all: ProwPlugins, repo: string) => Counterpart> = {
  approve(all, repo) {
    const given = entryFor(all.approve, repo);
    const approval = {
      authorApproves: given?.require_self_approval ? false : undefined,
      reviewApproves: given?.ignore_review_state ? false : undefined,
      lgtmApproves: given?.lgtm_acts_as_approve || undefined,
      issueRequired: given?.issue_required || undefined,
      skipCollaborators: skipsCollaborators(all, repo) || undefined,
    };
    return { keys: { approval } };
  },
  lgtm(all, repo) {
    const given = entryFor(all.lgtm, repo);
    return {
      keys: { approval: { readersVote: skipsCollaborators(all, repo) ? undefined : true } },
      notes: [
        !given?.review_acts_as_lgtm && "An approving review counts as a vote.",
        given?.trusted_team_for_sticky_lgtm && "No team's votes survive a push, other than a pure rebase.",
      ],
    };
  },
  trigger(all, repo) {
    const given = entryFor(all.triggers, repo);
    const bots = given?.trusted_apps.map(asBot);
    return {
      keys: {
        trust: { members: true, orgs: given?.trusted_org && [given.trusted_org], bots },
        commands: { "ok-to-test": given?.ignore_ok_to_test ? "off" : undefined },
      },
      notes: [
        "`/ok-to-test` covers one version, and a job with Secrets or privileges needs a writer's consent.",
        given?.trusted_org && "Of `trusted_org`, only public members are trusted.",
      ],
    };
  },
  blunderbuss: ({ blunderbuss: { request_count: count } }) => ({
    keys: { approval: { requestReviewers: count === 2 ? undefined : Math.min(count, 15) } },
  }),
  label({ label }, repo) {
    const restricted = scoped(label.restricted_labels, repo).flat();
    return {
      keys: {
        labels: {
          additional: label.additional_labels,
          restricted: Object.fromEntries(restricted.map((each) => [each.label, "triage"])),
        },
      },
      notes: [restricted.length > 0 && "A restricted label takes the triage role, as it does by hand, not a team."],
    };
  },
  "require-matching-label"(all, repo) {
    const rules = all.require_matching_label.filter((each) =>
      hasName([repo, `${ownerOf(repo)}/`], `${each.org}/${each.repo ?? ""}`),
    );
    const needs = rules.map(({ missing_label: label, regexp, prs, issues }) => ({
      label,
      unless: REGEX + regexp,
      on: prs && issues ? undefined : prs ? "pull-request" : "issue",
    }));
    return {
      keys: { labels: { needs } },
      notes: [rules.some(({ branch }) => branch) && "A rule for one branch applies to all."],
    };
  },
  dco(all, repo) {
    const given = scoped(all.dco, repo).at(-1);
    const { trusted_apps: apps = [], trusted_org: org, skip_dco_check_for_collaborators: collaborators } = given ?? {};
    const exemptsSome = given?.skip_dco_check_for_members || collaborators || apps.length > 0;
    const exempt = ["members", org && `members:${org}`, collaborators && "collaborators", ...apps.map(asBot)];
    return {
      keys: { commits: { signOff: true, signOffExempt: exemptsSome ? exempt.filter(Boolean) : undefined } },
      notes: ["The gate checks sign-offs, and there is no `dco` status, so take that out of branch protection."],
    };
  },
  milestone({ repo_milestone: teams }, repo) {
    const team = (scoped(teams, repo).at(-1) ?? teams[""])?.maintainers_team;
    return {
      keys: { milestones: { teams: team && [`${ownerOf(repo)}/${team}`] } },
      notes: ["Writers can set a milestone too, as they can by hand."],
    };
  },
  invalidcommitmsg(all, repo) {
    const checks = entryFor(all.invalid_commit_msg, repo)?.checks ?? [];
    const refuse = Object.entries({ issueClosingKeywords: "closing-keywords", fixupPrefix: "fixups" }).flatMap(
      ([prows, ours]) => (checks.some(({ name, disabled }) => name === prows && disabled) ? [] : ours),
    );
    return { keys: { commits: { refuse } } };
  },
  size: () => ({ keys: { labels: { size: true } }, notes: ["The sizes are Prow's defaults."] }),
  "release-note": () => ({
    keys: { releaseNotes: { require: true } },
    notes: [
      "The gate asks for the note, and sets no label for it. Take Prow's `do-not-merge/release-note-label-needed` off open pull requests.",
    ],
  }),
  help: () => ({ keys: { labels: { helpWanted: true } } }),
  lifecycle: () => ({ keys: { labels: { lifecycle: true } } }),
  cla: builtIn("Where Tide wanted `cncf-cla: yes`, the check `EasyCLA` is required instead. No label is set."),
  hold: builtIn("Only its holder or a writer lifts a hold."),
  override: builtIn("Only admins can override, unless `commands.override` names another role."),
  ...Object.fromEntries(
    ["assign", "wip", "skip", "retitle", "owners-label", "verify-owners", "needs-rebase", "cherrypicker"].map(
      (name) => [name, builtIn()],
    ),
  ),
};

/** What Slipway does by default, and so must be told not to where Prow didn't. */
const WITHOUT: Record<string, Keys> = {
  blunderbuss: { approval: { requestReviewers: 0 } },
  override: { commands: { override: "off" } },
  retitle: { commands: { retitle: "off" } },
  lifecycle: { commands: { close: "off", reopen: "off" } },
  cherrypicker: { commands: { "cherry-pick": "off" } },
};

const BLOCKING = ["blockade", "mergecommitblocker", "cherry-pick-unapproved", "cherry-pick-approved"];

function reasonFor(name: string): string {
  if (name === "config-updater") return "Slipway reads each repository's own file, so nothing needs copying.";
  const lack = `Slipway has nothing like ${quoted(name)}.`;
  return BLOCKING.includes(name) ? `${lack} Its label still blocks, but only while Prow keeps setting it.` : lack;
}

export function enabledFor({ plugins, external_plugins: external }: ProwPlugins, repo: string): string[] {
  const isExcluded = (names: string[]) => names.some((name) => sameName(`${ownerOf(repo)}/${name}`, repo));
  return unique([
    ...scoped(plugins, repo).flatMap((each) => (isExcluded(each.excluded_repos) ? [] : each.plugins)),
    ...scoped(external, repo).flatMap((each) => each.map(({ name }) => name)),
  ]).sort();
}

export function importPlugins(all: ProwPlugins, repo: string) {
  const enabled = enabledFor(all, repo);
  const results = enabled.map((name) => ({
    name,
    found: Object.hasOwn(COUNTERPARTS, name) ? COUNTERPARTS[name]?.(all, repo) : undefined,
  }));
  const layers = [
    ...results.map(({ found }) => found?.keys ?? {}),
    ...Object.entries(WITHOUT).flatMap(([name, keys]) => (enabled.includes(name) ? [] : keys)),
  ];
  return {
    keys: layers.reduce<unknown>(overlay, {}),
    accounts: results.map(({ name, found }) => ({
      name,
      repo,
      imported: found !== undefined,
      notes: found ? (found.notes ?? []).filter((note) => typeof note === "string").filter(Boolean) : [reasonFor(name)],
    })),
  };
}
