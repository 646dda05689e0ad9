// What an import has done, and what is left for a person.
import { groupBy, unique } from "../../../lib/collections.ts";
import { listed, plural, printable, quoted } from "../../../lib/text/words.ts";
import { hasPrivileges } from "../../../policy/runs/pod-profiles.ts";
import type { ImportPlan } from "./index.ts";
import { unreadKeys } from "./prow-config.ts";
import type { Installation } from "./repositories.ts";

const EVERY_JOB = [
  "Its image needs `/bin/sh`, and a pod that isn't privileged has fewer of Linux's default capabilities.",
  "Its checkouts have no submodules and no remote, and only the history and tags that `git describe` needs.",
  "At its timeout it is stopped without a grace period. A postsubmit is cancelled by the next push to its branch.",
  "Its results go to Slipway's pages, not to Prow's bucket or TestGrid. Its annotations without a domain are dropped.",
];

export function todoOf({ config, plugins }: Installation, { profiles }: ImportPlan): string[] {
  const clusters = unique(profiles.flatMap(({ cluster }) => cluster ?? [])).sort();
  const unread = unreadKeys(config, plugins);
  const { priority, blocker_label: blocker, queries } = config.tide;
  return [
    "Commit each `slipway.yml` as `.github/slipway.yml`. Whoever can change that file can use all that its repository is granted.",
    `Set SLIPWAY_GRANTS_FILE to \`grants.yml\`, and SLIPWAY_JOBS_NAMESPACE to ${quoted(config.pod_namespace)}, where the jobs' Secrets are.`,
    clusters.length > 0 &&
      `Set SLIPWAY_STAGING_KUBECONFIG to a file with the contexts ${listed(clusters.map(quoted), "and", 50)}, as Prow's own has.`,
    profiles.some(hasPrivileges) && "Keep Slipway itself off the nodes that run privileged jobs.",
    "Jobs reach only the internet. Open what else they use, such as a cache or the cloud's metadata, with SLIPWAY_NETWORK_ALLOW or a profile's `egress`.",
    queries.length > 0 &&
      "Require `slipway/gate` in place of `tide`, and let the App push to protected branches for the merge queue.",
    config["branch-protection"] !== undefined &&
      "`branch-protection` is left out. The rules that it made stay on GitHub, and Slipway obeys them.",
    priority.length > 0 &&
      "Tide's `priority` is left out. The queue has one label for that, `merge.queue.priorityLabel`.",
    blocker !== undefined && `An issue labelled ${quoted(blocker)} no longer stops merges. \`/freeze\` does.`,
    unread.length > 0 && `These settings are left out: ${listed(unread.map(quoted), "and", Infinity)}.`,
    !plugins && "No `--plugins` was given, so commands and approval have Slipway's defaults.",
    "Watch it first: with SLIPWAY_SHADOW, Slipway shows what it would do beside Prow, and writes nothing.",
  ].filter((each) => typeof each === "string");
}

interface Account {
  name: string;
  /** Tells apart jobs of one name. */
  key?: string;
  imported: boolean;
  notes: string[];
}

/** Those with the same note share a line. */
function linesOf(noun: string, accounts: Account[]): string[] {
  const noted = accounts.flatMap(({ name, key = name, imported, notes }) =>
    (notes.length > 0 ? notes : [""]).map((note) => ({
      name: key,
      verdict: `${imported ? (note ? "changed" : "imported") : "left out"}. ${note}`,
    })),
  );
  return [...groupBy(noted, ({ verdict }) => verdict)].map(([verdict, same]) => {
    const names = unique(same.map(({ name }) => quoted(name)));
    return `- ${plural(same.length, noun)} ${verdict.trim()}\n  ${listed(names, "and", Infinity)}`;
  });
}

export function summaryOf({ jobs, repositories }: ImportPlan): string {
  const inPods = jobs.filter(({ agent }) => agent === "kubernetes");
  const imported = jobs.filter((job) => job.imported);
  const changed = imported.filter(({ notes }) => notes.length > 0).length;
  const elsewhere = jobs.length - inPods.length;
  const repos = `${repositories.length} ${repositories.length === 1 ? "repository" : "repositories"}`;
  return [
    `Imported ${imported.length} of ${plural(inPods.length, "pod job")} for ${repos}, ${changed} of them with a change.`,
    elsewhere > 0 ? ` Left ${plural(elsewhere, "job")} to another CI.` : "",
  ].join("");
}

export function reportOf(plan: ImportPlan, todo: string[]): string {
  const jobs = groupBy(plan.jobs, ({ repo }) => repo);
  const homeless = [...jobs].filter(([repo]) => !plan.repositories.some((each) => each.repo === repo));
  const bullets = (lines: string[]) => lines.map((line) => `- ${line}`);
  const section = (title: string, lines: string[]) => [`## ${printable(title)}`, "", ...lines, ""];
  return [
    ...["# Imported from Prow", "", summaryOf(plan), ""],
    ...section("To do", bullets(todo)),
    ...section("What differs for every job", bullets(EVERY_JOB)),
    ...plan.repositories.flatMap(({ repo, notes, plugins }) =>
      section(repo, [...bullets(notes), ...linesOf("job", jobs.get(repo) ?? []), ...linesOf("plugin", plugins)]),
    ),
    ...homeless.flatMap(([repo, own]) => section(repo ? quoted(repo) : "No repository", linesOf("job", own))),
  ].join("\n");
}
