import fc from "fast-check";
import { expect, it } from "vitest";
import { allot, claimOf } from "../../src/policy/runs/slots.ts";

const pull = (repoId, number = 1) => ({ installationId: 1, repoId, owner: "harbour", repo: `r${repoId}`, number });
const count = (share, part) => share.claims.flatMap((claim) => claim[part]).length;

it("keeps within its limits, wastes no slot, takes none away, and serves whoever has fewest", () => {
  const request = fc.tuple(fc.nat(3), fc.nat(2), fc.subarray(["a", "b", "c", "d"]));
  const limits = fc.array(fc.option(fc.integer({ min: 1, max: 3 }), { nil: undefined }), { minLength: 4 });
  const property = fc.property(
    fc.integer({ min: 1, max: 6 }),
    limits,
    fc.array(request, { minLength: 8, maxLength: 16 }),
    (most, limitOf, requests) => {
      let before = [];
      for (const [repoId, number, ids] of requests) {
        const asked = { pull: pull(repoId, number), ids, maxPods: limitOf[repoId] };
        const { shares, served } = allot(before, asked, most);
        const total = shares.reduce((sum, share) => sum + count(share, "held"), 0);
        const hungry = shares.filter((share) => count(share, "waiting") > 0 && count(share, "held") !== share.maxPods);
        expect(total).toBeLessThanOrEqual(most);
        if (hungry.length > 0) expect(total).toBe(most);

        for (const share of shares) {
          expect(count(share, "held")).toBeLessThanOrEqual(limitOf[share.repoId] ?? most);
          for (const claim of share.claims) {
            const old = claimOf(before, claim.pull) ?? { held: [], waiting: [] };
            const wanted = claim.pull === asked.pull ? ids : [...old.held, ...old.waiting];
            const kept = old.held.filter((id) => wanted.includes(id));
            expect([...claim.held, ...claim.waiting].sort()).toEqual(wanted.toSorted());
            expect(claim.held).toEqual(expect.arrayContaining(kept));
            expect(served.includes(claim.pull)).toBe(claim.held.length > kept.length);
            if (!served.includes(claim.pull)) continue;
            for (const other of hungry) expect(count(share, "held")).toBeLessThanOrEqual(count(other, "held") + 1);
          }
        }
        expect(allot(shares, asked, most)).toEqual({ shares, served: [] });
        before = shares;
      }
    },
  );
  fc.assert(property, { seed: 4, numRuns: 40 });
});

it("passes a single slot round the repositories, however much the first has queued", () => {
  let shares = [];
  for (const id of [1, 2, 3]) ({ shares } = allot(shares, { pull: pull(id), ids: ["a", "b"] }, 1));
  const turns = [];
  while (shares.length > 0) {
    const holder = shares.flatMap(({ claims }) => claims).find(({ held }) => held.length > 0);
    turns.push(holder.pull.repoId);
    ({ shares } = allot(shares, { pull: holder.pull, ids: holder.waiting }, 1));
  }
  expect(turns).toEqual([1, 2, 3, 1, 2, 3]);
});

it("serves a later pull request before scheduled runs, but not before a push", () => {
  const scheduled = ["nightly", "soak"];
  const repoWide = (...ids) => ({ pull: pull(1, 0), ids: [...ids, ...scheduled], yielding: scheduled });
  let shares = [];
  const held = (request) => {
    ({ shares } = allot(shares, request, 1));
    return shares[0].claims.flatMap((claim) => claim.held);
  };
  held(repoWide("first", "second"));
  held({ pull: pull(1), ids: ["unit"] });
  expect(held(repoWide("second"))).toEqual(["second"]);
  expect(held(repoWide())).toEqual(["unit"]);
  expect(held({ pull: pull(1), ids: [] })).toEqual(["nightly"]);
});
