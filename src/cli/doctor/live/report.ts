// The report is for pasting in public, so it names no host, account, repository or App. Pure.
import { bullets, paragraphs } from "../../../lib/text/markdown.ts";
import { listed, plural, quoted } from "../../../lib/text/words.ts";
import { EXIT } from "../../command-line.ts";
import type { Assumption, Verdict } from "./assumption.ts";
import { isTidy, type Left } from "./clean-up.ts";

export type Result = Omit<Assumption, "settle"> & Verdict;

export interface Report {
  version: string;
  host: string;
  /** False when an error or an interruption kept an assumption from being tried. */
  complete: boolean;
  assumptions: Result[];
  left: Left;
}

export function hostKind(webUrl: string, serverVersion: string | undefined): string {
  const { hostname } = new URL(webUrl);
  if (hostname === "github.com") return "github.com";
  if (hostname.endsWith(".ghe.com")) return "GHE.com";
  return `GitHub Enterprise Server${serverVersion ? ` ${serverVersion}` : ""}`;
}

export function exitCodeOf({ complete, assumptions, left }: Report): number {
  if (assumptions.some(({ status }) => status === "not-held")) return EXIT.findings;
  return complete && isTidy(left) ? EXIT.ok : EXIT.cannotRun;
}

export const STATUS_WORDS = { "not-held": "Not held", held: "Held", "not-settled": "Not settled" } as const;

const all = (items: (string | number)[]) => listed(items.map(String), "and", items.length);
// Without `#`, which would link to the issues of wherever the report is pasted.
const pulls = (numbers: number[]) => `pull request${numbers.length > 1 ? "s" : ""} ${all(numbers)}`;

export const describeLeft = ({ refs, openPulls, closedPulls }: Left): string =>
  paragraphs(
    refs.length > 0
      ? `Delete ${plural(refs.length, "ref")} that may still be there, with \`git push origin --delete REF\`:\n\n${bullets(refs.map(quoted))}`
      : "All of the run's branches are gone.",
    openPulls.length > 0 && `Close ${pulls(openPulls)}, which may still be open.`,
    closedPulls.length > 0 &&
      `What GitHub can't delete stays: ${pulls(closedPulls)}, closed or merged, and the run's commits and check runs.`,
  );

export function describeReport({ version, host, complete, assumptions, left }: Report): string {
  const groups = Object.entries(STATUS_WORDS).map(([status, title]) => ({
    title,
    results: assumptions.filter((each) => each.status === status),
  }));
  const counts = groups.map(({ title, results }) => `${results.length} ${title.toLowerCase()}`);
  const item = ({ id, claim, status, observed, matters }: Result) =>
    `**${id}**: ${claim}\n${bullets([`${status === "not-settled" ? "Reason" : "Observed"}: ${observed}`, `Why it matters: ${matters}`])}`;
  return paragraphs(
    "## What Slipway assumes of GitHub",
    `Slipway ${version}, against ${host}: ${all(counts)}.${complete ? "" : " The run was incomplete."}`,
    ...groups.map(({ title, results }) => results.length > 0 && `### ${title}\n\n${bullets(results.map(item))}`),
    "### Left in the repository",
    describeLeft(left),
  );
}
