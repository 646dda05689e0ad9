import type { Writer } from "../../../features/shared/feature.ts";
import type { PullState } from "../../../features/shared/plan/state.ts";
import type { ReconcileContext } from "../../../features/shared/services.ts";
import type { OwnWrites } from "../../../github/changes.ts";
import type { RepoApi } from "../../../github/repo.ts";
import type { Worth } from "../../../policy/allowance.ts";
import type { RecordKeeper } from "../../thread/record-keeper.ts";

/** What a plan for one observation of a pull request is applied to. */
export interface Target {
  ctx: ReconcileContext;
  /** Its client only reads, until `apply` gives it one for the write at hand. */
  io: Writer;
  clientFor(worth: Worth): Promise<RepoApi>;
  keeper: RecordKeeper<PullState>;
  ownWrites: OwnWrites;
}
