// Shares a limited number of pods fairly between repositories.
import { groupBy } from "../../lib/collections.ts";
import { type PullRef, pullKey } from "../../lib/pull-ref.ts";

/** The runs of one pull request, by id. */
interface Claim {
  pull: PullRef;
  held: string[];
  waiting: string[];
  limits?: Limits;
  yielding?: string[];
}

/** By a run's id: no more than `max` runs of its group, in its repository, hold a slot at once. */
type Limits = Record<string, { group: string; max: number }>;

export interface Share {
  repoId: number;
  maxPods?: number;
  /** Oldest first. */
  claims: Claim[];
}

export interface SlotRequest {
  pull: PullRef;
  /** Every run that needs a slot or is to keep one. The pull request's other slots are freed. */
  ids: string[];
  /** The last of `ids`, which wait until the repository's other runs have their slots. */
  yielding?: string[];
  /** The repository's own limit. */
  maxPods?: number;
  limits?: Limits;
}

export const claimOf = (shares: Share[], pull: PullRef): Claim | undefined =>
  shares.flatMap(({ claims }) => claims).find((claim) => pullKey(claim.pull) === pullKey(pull));

const heldBy = ({ claims }: Share) => claims.reduce((sum, { held }) => sum + held.length, 0);

/**
 * Takes in a request and hands out whatever is free. `shares` is a line: a repository goes to its back whenever it
 * gains or frees a slot. A slot is never taken from a run that still wants it.
 */
export function allot(before: Share[], request: SlotRequest, maxPods: number): { shares: Share[]; served: PullRef[] } {
  let shares = withRequest(structuredClone(before), request);
  const served = new Set<PullRef>();
  for (let free = maxPods - shares.reduce((sum, share) => sum + heldBy(share), 0); free > 0; free--) {
    const [next] = shares.filter(canUseMore).sort((a, b) => heldBy(a) - heldBy(b));
    const { claim, index = 0 } = (next && firstInLine(next)) ?? {};
    if (!next || !claim) break;
    claim.held.push(...claim.waiting.splice(index, 1));
    served.add(claim.pull);
    shares = toBack(shares, next);
  }
  return { shares, served: [...served] };
}

const canUseMore = (share: Share) => heldBy(share) < (share.maxPods ?? Infinity) && firstInLine(share) !== undefined;

/** A run whose group is full keeps its place, and holds up no other. */
function firstInLine({ claims }: Share): { claim: Claim; index: number } | undefined {
  const running = groupBy(
    claims.flatMap(({ held, limits }) => held.flatMap((id) => limits?.[id] ?? [])),
    ({ group }) => group,
  );
  const heads = claims.flatMap((claim) => {
    const index = claim.waiting.findIndex((id) => {
      const limit = claim.limits?.[id];
      return !limit || (running.get(limit.group)?.length ?? 0) < limit.max;
    });
    return index < 0 ? [] : { claim, index };
  });
  return heads.find(({ claim, index }) => !claim.yielding?.includes(claim.waiting[index] ?? "")) ?? heads[0];
}

const toBack = (shares: Share[], share: Share) => [...shares.filter((each) => each !== share), share];

function withRequest(shares: Share[], { pull, ids, yielding, maxPods, limits: given }: SlotRequest): Share[] {
  const share = shares.find(({ repoId }) => repoId === pull.repoId) ?? { repoId: pull.repoId, claims: [] };
  const old = claimOf([share], pull);
  const held = old?.held.filter((id) => ids.includes(id)) ?? [];
  // A superseded run counts in its group until its pod is gone.
  const limits = Object.entries({ ...old?.limits, ...given }).filter(([id]) => ids.includes(id));
  const waiting = [...new Set(ids)].filter((id) => !held.includes(id));
  const claim = { pull, held, waiting, yielding, ...(limits.length > 0 && { limits: Object.fromEntries(limits) }) };
  const claims = old ? share.claims.map((each) => (each === old ? claim : each)) : [...share.claims, claim];
  share.claims = claims.filter((each) => each.held.length + each.waiting.length > 0);
  share.maxPods = maxPods;
  const keepsPlace = shares.includes(share) && held.length === (old?.held.length ?? 0);
  return (keepsPlace ? shares : toBack(shares, share)).filter((each) => each.claims.length > 0);
}
