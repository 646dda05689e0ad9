// How a pull request lands: as `/merge` or a label says, or else by the configuration.

import { MERGE_METHODS, type MergeMethod } from "../config/merge.ts";
import type { Config } from "../config/schema.ts";
import type { Problem } from "../lib/problem.ts";
import { hasName } from "../lib/text/patterns.ts";
import { listed, quoted } from "../lib/text/words.ts";

/** The wanted method, or without one the first that the repository allows. */
function chooseMethod(wanted: MergeMethod | undefined, allowed: MergeMethod[]): MergeMethod | Problem {
  const method = wanted ?? allowed[0];
  if (method && allowed.includes(method)) return method;
  const commands = allowed.map((each) => quoted(`/merge ${each}`));
  return {
    cause: `This repository doesn't allow ${method ? `the ${quoted(method)} method` : "any merge method"} on this branch.`,
    remedy: allowed.length > 0 ? `Comment ${listed(commands, "or")}.` : "Allow one in the repository's settings.",
  };
}

/** `isByLabel` says that a label has a part in it. Its problem blocks even while nobody has asked to merge. */
export function judgeMethod(
  asked: MergeMethod | undefined,
  labels: string[],
  { merge }: Config,
  allowed: MergeMethod[],
): { method: MergeMethod | Problem; isByLabel: boolean } {
  const picks = MERGE_METHODS.flatMap((method) => {
    const label = merge.methodLabels[method];
    return label && hasName(labels, label) ? { method, label: quoted(label) } : [];
  });
  const [pick] = picks;
  if (!pick) return { method: chooseMethod(asked ?? merge.method, allowed), isByLabel: false };
  const blocked = (cause: string, remedy: string) => ({ method: { cause, remedy }, isByLabel: true });
  const { method, label } = pick;
  if (picks.length > 1) {
    const all = listed(picks.map((each) => each.label));
    return blocked(`The labels ${all} ask for different merge methods.`, "Remove all but one.");
  }
  const asks = `The label ${label} asks for the ${quoted(method)} method`;
  if (!allowed.includes(method))
    return blocked(`${asks}, which this repository doesn't allow on this branch.`, "Remove the label.");
  if (asked && asked !== method)
    return blocked(
      `${asks}, and ${quoted(`/merge ${asked}`)} for another.`,
      "Remove the label, or comment `/merge` to follow it.",
    );
  return { method, isByLabel: true };
}
