import type { Blockable } from "../config/review.ts";
import { changesSince, gitDirOf, openCheckout, resolveCommit, usualBase } from "../git/checkout.ts";
import { blobsOf } from "../git/partial-clone.ts";
import { ProblemError } from "../lib/problem.ts";
import { quoted } from "../lib/text/words.ts";
import { EXIT, type Options, type review } from "./command-line.ts";
import { readReviewSettings, reviewLocally } from "./local-review.ts";

function readBlock(typed: string): Blockable[] {
  return typed
    .split(/[,\s]+/)
    .filter(Boolean)
    .map((word) => {
      if (word === "rbac" || word === "breaking") return word;
      throw new ProblemError({
        cause: `\`--block\` doesn't know ${quoted(word)}.`,
        remedy: "Give `rbac`, `breaking` or `rbac,breaking`.",
      });
    });
}

export async function run(given: Options<typeof review>): Promise<number> {
  if (given.json && given.markdown) {
    throw new ProblemError({ cause: "`--json` and `--markdown` don't go together.", remedy: "Choose one." });
  }
  const block = given.block === undefined ? undefined : readBlock(given.block);
  const checkout = await openCheckout(given.repo);
  const baseName = given.base ?? (await usualBase(checkout));
  if (!baseName) throw new ProblemError({ cause: "The base branch can't be told.", remedy: "Name it with `--base`." });
  const base = await resolveCommit(checkout, baseName);
  const head = await resolveCommit(checkout, given.head);
  const [gitDir, { mergeBase }] = await Promise.all([gitDirOf(checkout), changesSince(checkout, base, head)]);
  if (mergeBase === head) {
    console.error(
      `Warning: The head has no commit that ${quoted(baseName)} lacks. Commit, or name another \`--base\`.`,
    );
  }

  const blobs = await blobsOf(gitDir);
  const settings = await readReviewSettings(blobs, base);
  const report = await reviewLocally(blobs, settings, mergeBase, head);
  if (given.json) console.log(JSON.stringify(report));
  else {
    const { reviewMarkdown, reviewText } = await import("../features/manifest-review/plan/wording.ts");
    console.log(given.markdown ? reviewMarkdown(report) : reviewText(report));
  }
  const blocked = block ?? settings.block;
  if (blocked.length === 0) return EXIT.ok;
  const { blockingFindings } = await import("../features/manifest-review/plan/verdict.ts");
  return blockingFindings(report, blocked).length > 0 ? EXIT.findings : EXIT.ok;
}
