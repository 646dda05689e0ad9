// `slipway doctor --live`: tries what Slipway assumes of GitHub, on a scratch repository.
import { readSettings } from "../../../config/settings.ts";
import { assertGitIsRecent, GitError } from "../../../git/run.ts";
import { isGitHubError, reasonOf, Throttled } from "../../../github/errors.ts";
import { ProblemError } from "../../../lib/problem.ts";
import { printable } from "../../../lib/text/words.ts";
import { isShadowed } from "../../../policy/shadow.ts";
import { slipway } from "../../command-line.ts";
import { withStoredCredentials } from "../../setup/credentials.ts";
import { describeReport, exitCodeOf } from "./report.ts";
import { settleAll } from "./settle.ts";
import { askForName, assertConfirmed, readTarget, usableInstallation } from "./target.ts";

/** Standard output has only the report. */
const say = (text: string) => console.error(printable(text));

function couldNotStart(error: unknown): never {
  if (error instanceof Error && error.name === "AbortError")
    throw new ProblemError({ cause: "The run was interrupted.", remedy: "Start it again." });
  if (!isGitHubError(error) && !(error instanceof GitError || error instanceof Throttled)) throw error;
  throw new ProblemError({
    cause: `Asking GitHub failed: ${printable(isGitHubError(error) ? reasonOf(error) : error.message)}.`,
    remedy: "Try again, or run `slipway doctor` to check the App's credentials.",
  });
}

/** npx passes Ctrl-C on, so one press can arrive twice. */
const ECHO_MS = 1000;

function interruptions() {
  const [first, second] = [new AbortController(), new AbortController()];
  let firstAtMs = 0;
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"])
    process.on(name, () => {
      if (first.signal.aborted) return Date.now() - firstAtMs > ECHO_MS && second.abort();
      firstAtMs = Date.now();
      say("Stopping, and cleaning up. Press Ctrl-C again to get a list of what is left instead.");
      first.abort();
    });
  return { signal: first.signal, giveUp: second.signal };
}

export async function runLive(name: string, { confirm, json }: { confirm?: string; json?: boolean }): Promise<number> {
  const target = readTarget(name);
  const mustAsk = confirm === undefined && process.stdin.isTTY;
  if (!mustAsk) assertConfirmed(target, confirm);
  const settings = readSettings((await withStoredCredentials(process.env)).variables);
  if (isShadowed(settings, target))
    throw new ProblemError({
      cause: `${name} is in shadow mode, so Slipway writes nothing to it.`,
      remedy: "Name a scratch repository that SLIPWAY_SHADOW doesn't cover, with an App that can write.",
    });
  await assertGitIsRecent();
  const installation = await usableInstallation(settings, target).catch(couldNotStart);
  if (mustAsk) assertConfirmed(target, await askForName(target, settings.github.webUrl));

  const found = await settleAll(settings, installation, { ...interruptions(), say }).catch(couldNotStart);
  const report = { version: slipway.version() ?? "", ...found };
  const exitCode = exitCodeOf(report);
  console.log(json ? JSON.stringify({ ok: exitCode === 0, ...report }) : describeReport(report));
  return exitCode;
}
