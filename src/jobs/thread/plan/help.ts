import type { Config } from "../../../config/schema.ts";
import { bullets, code, fitting, mention, paragraphs, plain, sentence, table } from "../../../lib/text/markdown.ts";
import { clip, listed } from "../../../lib/text/words.ts";
import { usageOf } from "../../../policy/commands/command.ts";
import { whoMayUse } from "../../../policy/commands/permissions.ts";
import type { Comment } from "../../../policy/comment.ts";
import type { ThreadSnapshot } from "../../../policy/snapshot.ts";

const commandTable = (snapshot: ThreadSnapshot): string =>
  table(
    ["Command", "What it does", "Who"],
    snapshot.commands
      .enabled(snapshot)
      .map((command) => [
        code(usageOf(command)),
        sentence(command.undo ? `${command.summary} \`/${command.undo}\` undoes it.` : command.summary),
        sentence(whoMayUse(command, snapshot.config)),
      ]),
  );

function labelGuide({ labels }: Config): string {
  const groups = Object.entries(labels.require).map(([name, group]) =>
    paragraphs(
      `Each pull request needs one ${code(name)} label:`,
      bullets(Object.entries(group).map(([label, meaning]) => code(label) + (meaning ? `: ${plain(meaning)}` : ""))),
    ),
  );
  const patterns = labels.block.map((pattern) => code(clip(pattern, 100)));
  const blocking = patterns.length > 0 && `A label matching ${listed(patterns, "or")} blocks the merge.`;
  return paragraphs(...fitting(groups, 8000), blocking);
}

/** Lists only what this repository has enabled. */
export const guide = (snapshot: ThreadSnapshot): string =>
  paragraphs(
    snapshot.configProblems.length > 0 &&
      "The configuration is broken, so these are the defaults, and most wait for its repair.",
    "Start any line of a new comment with a command.",
    commandTable(snapshot),
    !snapshot.isIssue && labelGuide(snapshot.config),
  );

export const helpComment = (snapshot: ThreadSnapshot, asked: { key: string; by: string }): Comment => ({
  body: paragraphs(`${mention(asked.by)}, this is what Slipway does here.`, guide(snapshot)),
  notice: asked.key,
});
