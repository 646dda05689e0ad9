import { measure } from "../../git/size.ts";
import { untilLookingForRoom } from "../../lib/outage.ts";
import { NoRoom } from "../../lib/system/room.ts";
import type { Feature } from "../shared/feature.ts";
import { goodFirstIssue, help, removeHelp } from "./commands/help.ts";
import { label } from "./commands/labels.ts";
import { close, reopen, retitle } from "./commands/lifecycle.ts";
import { milestone } from "./commands/milestone.ts";
import { lifecycle } from "./commands/staleness.ts";
import { type SeenSize, sizeLabel } from "./plan/size.ts";

export const chores: Feature<SeenSize> = {
  commands: [label, retitle, close, reopen, help, removeHelp, goodFirstIssue, lifecycle, milestone],
  async observe({ mirror }, { config, base, pull, contents, settings }) {
    const { mergeBase } = contents.comparison;
    // With nothing to measure, or where git couldn't compare, the size label stays as it is.
    if (!config.labels.size || !base || mergeBase === pull.head) return undefined;
    return measure(mirror, base.tip, mergeBase, pull.head).catch((error: unknown) =>
      error instanceof NoRoom ? { requeueInMs: untilLookingForRoom(settings) } : Promise.reject(error),
    );
  },
  gate: sizeLabel,
};
