// Tide's rules for one repository, as labels, votes, the merge method and the queue. Where Slipway can't say the same, it merges less.
import { isMapping, unique } from "../../../lib/collections.ts";
import { hasName, matchesName, REGEX, sameName } from "../../../lib/text/patterns.ts";
import { listed, quoted } from "../../../lib/text/words.ts";
import { changes, type Keys, slug } from "./compact.ts";
import { ownerOf, type ProwConfig, type Query, scoped } from "./prow-config.ts";
import type { ProwJob } from "./prow-jobs.ts";

type Tide = ProwConfig["tide"];

export const BLOCKED_BY_DEFAULT = ["do-not-merge", "do-not-merge/*"];
const [CLA_LABEL, CLA_CHECK, DCO_LABEL] = ["cncf-cla: yes", "EasyCLA", "dco-signoff: yes"];
const NO_DCO_LABEL = "dco-signoff: no";
/** Prow's own statuses, which linger on open pull requests and never report again. */
const PROWS_STATUSES = ["tide", "dco"];
/** Slipway judges these itself, and no label stands for them. */
const JUDGED = ["lgtm", "approved", CLA_LABEL, DCO_LABEL];
const MOST_IN_A_BATCH = 32;

const covers = ({ orgs, repos, excludedRepos }: Query, repo: string): boolean =>
  hasName(repos, repo) || (hasName(orgs, ownerOf(repo)) && !hasName(excludedRepos, repo));

/** An undefined branch stands for all that no query names. */
const isFor = ({ includedBranches: only, excludedBranches: but }: Query, branch: string | undefined): boolean =>
  only.length > 0 ? only.some((each) => each === branch) : !but.some((each) => each === branch);

function obstacleIn({ author, milestone, reviewApprovedRequired }: Query): string | undefined {
  if (author) return `only pull requests by ${quoted(author)}`;
  if (milestone) return `only pull requests in the milestone ${quoted(milestone)}`;
  return reviewApprovedRequired ? "only with GitHub's approving review" : undefined;
}

/** Tide merges what meets any query, and Slipway has one rule. The usual query is that with reviews and little else. */
function usualOf(queries: Query[]): Query | undefined {
  const reviews = ({ labels }: Query) => labels.filter((each) => each === "lgtm" || each === "approved").length;
  return queries.toSorted((a, b) => reviews(b) - reviews(a) || a.labels.length - b.labels.length)[0];
}

/** The most specific of `org`, `org/repo`, `org/repo@branch`, and the nested form with expressions. */
function methodOf({ merge_method: methods }: Tide, repo: string, branch: string | undefined): string | undefined {
  const entry = (mapping: unknown, name: string) =>
    isMapping(mapping) ? Object.entries(mapping).find(([key]) => sameName(key, name))?.[1] : undefined;
  const ofOwner = entry(methods, ownerOf(repo));
  const nested = entry(ofOwner, repo.split("/")[1] ?? "") ?? entry(ofOwner, "*");
  const exact = entry(methods, `${repo}@${branch}`);
  if (isMapping(nested) && !exact) return undefined;
  const found = [exact, entry(methods, repo), nested, ofOwner].find((each) => typeof each === "string") ?? "merge";
  return found === "ifNecessary" ? undefined : found;
}

function contextsOf({ context_options: all }: Tide, repo: string) {
  const [owner] = scoped(all.orgs, ownerOf(repo));
  const own = Object.entries(owner?.repos ?? {}).find(([name]) => sameName(`${ownerOf(repo)}/${name}`, repo))?.[1];
  const policiesFor = (branch: string | undefined) =>
    [all, owner ?? [], own ?? [], own?.branches[branch ?? ""] ?? []].flat();
  return { branches: Object.keys(own?.branches ?? {}), policiesFor };
}

interface Facts {
  presubmits: ProwJob[];
  /** Those that Slipway won't run. */
  outside: ProwJob[];
  /** Slipway would count approvals that Prow doesn't. */
  hasOtherOwners: boolean;
}

export function importTide(
  tide: Tide,
  repo: string,
  { presubmits, outside, hasOtherOwners }: Facts,
  notes: string[],
): Keys {
  if (hasOtherOwners)
    notes.push(
      "Prow reads other owners here, by `owners.filenames` or `owners_dir_denylist`, so Tide's queries are left out. Make the OWNERS files say the same, and turn merging on by hand.",
    );
  const covering = hasOtherOwners ? [] : tide.queries.filter((query) => covers(query, repo));
  const queries = covering.filter((query) => !obstacleIn(query));
  const contexts = contextsOf(tide, repo);
  const contextOf = (job: ProwJob) => job.context ?? job.name;
  const isOptional = (job: ProwJob) => job.optional || job.skip_report;
  const required = outside.filter((job) => !isOptional(job));
  // A name is ignored on every branch, so none that any branch needs.
  const optional = outside
    .map(contextOf)
    .filter((name) => !presubmits.some((job) => !isOptional(job) && contextOf(job) === name));
  const used = new Set<Query | undefined>();

  const rulesFor = (branch: string | undefined) => {
    const query = usualOf(queries.filter((each) => isFor(each, branch)));
    used.add(query);
    const { labels = ["lgtm", "approved"], missingLabels = [] } = query ?? {};
    const needsSignOff = labels.includes(DCO_LABEL) || missingLabels.includes(NO_DCO_LABEL);
    const policies = contexts.policiesFor(branch);
    const others = labels.filter((each) => !JUDGED.includes(each));
    const everywhere = required.filter((job) => job.always_run && job.branches.length + job.skip_branches.length === 0);
    return {
      commands: { merge: query ? "write" : "off" },
      labels: {
        // Tide takes `a,b` for either of them.
        require: Object.fromEntries(others.map((each) => [slug(each) || "label", each.split(",")])),
        // Otherwise anyone could add a required label by command.
        restricted: Object.fromEntries(others.flatMap((each) => each.split(",")).map((each) => [each, "triage"])),
        block: [
          ...BLOCKED_BY_DEFAULT,
          ...missingLabels.filter((each) => !matchesName([...BLOCKED_BY_DEFAULT, NO_DCO_LABEL], each)),
        ],
      },
      approval: {
        lgtm: labels.includes("lgtm") ? 1 : 0,
        owners: query ? (labels.includes("approved") ? "on" : "off") : "auto",
      },
      commits: { signOff: needsSignOff || undefined },
      merge: {
        auto: query !== undefined,
        method: methodOf(tide, repo, branch),
        requiredChecks: unique([
          ...(labels.includes(CLA_LABEL) ? [CLA_CHECK] : []),
          ...policies.flatMap((each) => each["required-contexts"]).filter((each) => !PROWS_STATUSES.includes(each)),
          ...everywhere.map(contextOf),
        ]),
        ignoreChecks: unique([
          "tide",
          ...(needsSignOff ? ["dco"] : []),
          ...policies.flatMap((each) => [
            ...each["optional-contexts"],
            ...each["optional-regex-contexts"].map((it) => REGEX + it),
          ]),
          ...optional,
        ]),
      },
    };
  };

  const general = rulesFor(undefined);
  const named = unique([
    ...covering.flatMap((each) => [...each.includedBranches, ...each.excludedBranches]),
    ...Object.keys(tide.merge_method).flatMap(
      (key) => (sameName(key.split("@")[0] ?? "", repo) && key.split("@")[1]) || [],
    ),
    ...contexts.branches,
  ]);
  const specific = named.map((branch) => [branch, rulesFor(branch)] as const);
  const stopped = specific.flatMap(([branch, { merge }]) => (merge.auto ? [] : quoted(branch)));
  if (!general.merge.auto || stopped.length > 0) {
    const where = general.merge.auto ? listed(stopped) : named.length > 0 ? "a branch without `merge.auto`" : "it";
    notes.push(`Slipway merges nothing into ${where}, since no Tide query that it can follow does.`);
  }
  notes.push(
    ...differences(
      tide,
      repo,
      covering.filter((query) => !used.has(query)),
    ),
  );
  if (!general.merge.method)
    notes.push("Tide's merge method varies by an expression or is `ifNecessary`, so set `merge.method` by hand.");
  if (
    contexts.policiesFor(undefined).findLast((each) => each["skip-unknown-contexts"] !== undefined)?.[
      "skip-unknown-contexts"
    ]
  )
    notes.push("Tide ignored unknown checks. In Slipway they block, unless `merge.ignoreChecks` names them.");
  if (required.some((job) => !general.merge.requiredChecks.includes(contextOf(job))))
    notes.push(
      "A presubmit that was left out blocks once it reports. To wait for it, add it to `merge.requiredChecks`.",
    );

  const [limit = 0] = scoped(tide.batch_size_limit, repo).slice(-1);
  const queue = queries.length > 0 && {
    batch: limit === 0 ? undefined : Math.min(Math.max(limit, 1), MOST_IN_A_BATCH),
    // Tide never had another CI test a batch.
    pullRequestChecks: "*",
  };
  const methodLabels = { merge: tide.merge_label, squash: tide.squash_label, rebase: tide.rebase_label };
  return {
    ...general,
    merge: { ...general.merge, ...(queue && { methodLabels, queue }) },
    // A mapping in an override adds to the general one, so a label that every branch needs stays needed.
    branches: Object.fromEntries(specific.map(([branch, rules]) => [branch, changes(general, rules)])),
  };
}

function differences(tide: Tide, repo: string, unused: Query[]): string[] {
  const merges = (query: Query) => obstacleIn(query) ?? `with ${listed(query.labels.map(quoted)) || "no labels"}`;
  return unique([
    ...unused.map(
      (query) => `The Tide query that merges ${merges(query)} is left out: a branch has one rule for everyone.`,
    ),
    ...(scoped(tide.merge_commit_template, repo).length > 0 ? ["Tide's `merge_commit_template` is left out."] : []),
  ]);
}

export const isInTide = ({ queries }: Tide, repo: string): boolean => queries.some((query) => covers(query, repo));
