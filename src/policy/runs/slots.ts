// Shares a limited number of pods fairly between repositories.
import { type PullRef, pullKey } from "../../lib/pull-ref.ts";

/** The runs of one pull request, by id. */
interface Claim {
  pull: PullRef;
  held: string[];
  waiting: string[];
  yielding?: string[];
}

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
    const inLine = next?.claims.filter(({ waiting }) => waiting.length > 0) ?? [];
    const claim = inLine.find(({ waiting: [id = ""], yielding }) => !yielding?.includes(id)) ?? inLine[0];
    if (!next || !claim) break;
    claim.held.push(...claim.waiting.splice(0, 1));
    served.add(claim.pull);
    shares = toBack(shares, next);
  }
  return { shares, served: [...served] };
}

const canUseMore = (share: Share) =>
  heldBy(share) < (share.maxPods ?? Infinity) && share.claims.some(({ waiting }) => waiting.length > 0);

const toBack = (shares: Share[], share: Share) => [...shares.filter((each) => each !== share), share];

function withRequest(shares: Share[], { pull, ids, yielding, maxPods }: SlotRequest): Share[] {
  const share = shares.find(({ repoId }) => repoId === pull.repoId) ?? { repoId: pull.repoId, claims: [] };
  const old = claimOf([share], pull);
  const held = old?.held.filter((id) => ids.includes(id)) ?? [];
  const claim = { pull, held, waiting: [...new Set(ids)].filter((id) => !held.includes(id)), yielding };
  const claims = old ? share.claims.map((each) => (each === old ? claim : each)) : [...share.claims, claim];
  share.claims = claims.filter((each) => each.held.length + each.waiting.length > 0);
  share.maxPods = maxPods;
  const keepsPlace = shares.includes(share) && held.length === (old?.held.length ?? 0);
  return (keepsPlace ? shares : toBack(shares, share)).filter((each) => each.claims.length > 0);
}
