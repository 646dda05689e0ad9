// All of a run's page but its log. The script swaps it for a new one when its version changes.
import { html } from "hono/html";
import { pullPath, repoPath, sectionPath } from "../../config/page-urls.ts";
import type { Settings } from "../../config/settings.ts";
import type { PullRef } from "../../lib/pull-ref.ts";
import { plural } from "../../lib/text/words.ts";
import { hasEnded, type RunEnding, type RunRecord } from "../../policy/runs/records.ts";
import { encodePath } from "../../policy/runs/result-urls.ts";
import type { TestSummary } from "../../policy/runs/types.ts";
import type { ResultsManifest } from "../../results/types.ts";
import { isPushes } from "../../store/pushes.ts";
import {
  badge,
  type Content,
  commit,
  fact,
  type Html,
  heading,
  notice,
  problemText,
  section,
  sentence,
  type Tone,
  when,
} from "../pages/parts.ts";
import { artifactList } from "./artifacts.ts";
import { cluesTo } from "./clues.ts";

export const STATES: Record<Exclude<RunRecord["state"], "finished"> | RunEnding["result"], [Tone, string]> = {
  waiting: ["idle", "Waiting"],
  running: ["busy", "Running"],
  cancelled: ["idle", "Cancelled"],
  passed: ["good", "Passed"],
  failed: ["bad", "Failed"],
  broken: ["warn", "Couldn't finish"],
};
const BRANCH_FACTS: Partial<Record<RunRecord["trigger"], string>> = { tag: "Tag", schedule: "Scheduled on" };
const OPEN_TESTS = 3;

export const stateOf = ({ state, ending }: RunRecord) => (state === "finished" ? (ending?.result ?? "broken") : state);

export const titleOf = (run: RunRecord | undefined): string =>
  run ? `${STATES[stateOf(run)][1]}: ${run.check}` : "Run";

export const versionOf = (run: RunRecord | undefined): string =>
  run ? [run.state, run.startedAt, run.note].join("/") : "unknown";

/** The page's script has a copy of this function, to keep the clock going. */
function clock(seconds: number): string {
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return minutes > 0 ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
}

const pullLink = (repo: PullRef, number: number) => html`<a href="${pullPath({ ...repo, number })}">#${number}</a> `;

function facts(settings: Settings, pull: PullRef, run: RunRecord): Html {
  const { startedAt, endedAt = Date.now(), ending } = run;
  const seconds = startedAt === undefined ? undefined : Math.max(0, Math.round((endedAt - startedAt) / 1000));
  const tests = ending?.results?.tests;
  const onGitHub = `${settings.github.webUrl}/${encodePath(`${pull.owner}/${pull.repo}/commit/${run.sha}`)}`;
  const queued = html`<a href="${sectionPath(pull, "queue")}">${run.branch}</a> ${run.pulls.map((each) => pullLink(pull, each))}`;
  return html`<div class="card"><dl class="facts">
    ${!isPushes(pull) ? fact("Pull request", pullLink(pull, pull.number)) : run.trigger === "queue" ? fact("Merge queue", queued) : fact(BRANCH_FACTS[run.trigger] ?? "Push to", run.branch)}
    ${fact("Commit", html`<a href="${onGitHub}" rel="noreferrer">${commit(run.sha)}</a>`)}
    ${fact(startedAt ? "Started" : "Queued", when((startedAt ?? run.queuedAt) / 1000))}
    ${seconds !== undefined && fact("Duration", hasEnded(run) ? clock(seconds) : html`<span id="run-clock" data-seconds="${seconds}">${clock(seconds)}</span>`)}
    ${ending?.exitCode ? fact("Exit code", ending.exitCode) : ""}
    ${tests && fact("Tests", `${tests.failedCount || "None"} of ${tests.total} failed`)}
  </dl>
  <details class="run-commands"><summary>Image and commands</summary>
    <p><code>${run.image}</code>${run.dir !== "." && html` in <code>${run.dir}</code>`}</p>
    <pre>${run.commands.join("\n")}</pre>
  </details></div>`;
}

function notices({ state, note, ending }: RunRecord): Content {
  const { problem, stale, results } = ending ?? {};
  return [
    state === "running" && note && notice("info", html`<p>${sentence(note)}</p>`),
    state === "waiting" && notice("info", html`<p>Its pod has yet to start. ${note}</p>`),
    state === "cancelled" && notice("idle", "It was stopped since it was no longer wanted, as after a new push."),
    problem && notice("warn", html`${problemText(problem)}${problem.detail && html`<pre>${problem.detail}</pre>`}`),
    stale &&
      notice(
        "bad",
        html`<p>${plural(stale.count, "generated file")} out of date. Run the generator, commit what it changes and push.</p>
        <pre>${stale.paths.join("\n")}</pre>`,
      ),
    results?.notes.map((each) => notice("info", html`<p>${sentence(each)}</p>`)),
  ];
}

function failedTests({ failed, failedCount }: TestSummary): Content {
  const items = failed.map((test, index) => {
    const { name, message, file, line } = test;
    return html`<li class="failed-test"><details${index < OPEN_TESTS && " open"}>
      <summary><b>${name}</b> ${file && html`<span class="muted">${file}${line && `:${line}`}</span>`}</summary>
      <pre>${message || "The report gives no message."}</pre>
    </details><a data-clues="${JSON.stringify(cluesTo(test))}" hidden>In the log<span class="unseen">: ${name}</span></a></li>`;
  });
  const more = failedCount - failed.length;
  const rest = more > 0 && html`<li class="muted">And ${more} more, in the run's reports.</li>`;
  return failedCount > 0 && section("Failed tests", html`<ul class="card run-list">${items}${rest}</ul>`, failedCount);
}

function unknown({ results }: Settings, pull: PullRef): Html {
  const back = isPushes(pull)
    ? html`<a href="${repoPath(pull)}">Back to the repository</a>`
    : html`<a href="${pullPath(pull)}">See the other runs of #${pull.number}</a>`;
  const why = `If it was only just asked for, it appears here in a moment. Otherwise it was replaced before it began, or is more than ${plural(results.retentionDays, "day")} old.`;
  return html`${heading("No record of this run")}${notice("info", html`<p>${why}</p><p>${back}</p>`)}`;
}

export function summary(
  settings: Settings,
  pull: PullRef,
  run: RunRecord | undefined,
  manifest?: ResultsManifest,
): Html {
  const results = run?.ending?.results;
  const artifacts = manifest?.artifacts ?? [];
  const content = run
    ? [
        heading(html`${run.check} ${badge(...STATES[stateOf(run)])}`),
        facts(settings, pull, run),
        notices(run),
        results?.tests && failedTests(results.tests),
        results && artifacts.length > 0 && section("Artifacts", artifactList(results.key, artifacts), artifacts.length),
      ]
    : unknown(settings, pull);
  return html`<div class="run" id="run" data-version="${versionOf(run)}">${content}</div>
    <p class="unseen" id="run-news" role="status"></p>`;
}
