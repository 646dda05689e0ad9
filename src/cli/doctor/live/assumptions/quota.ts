// What conditional reads save.
import { readBranchIfChanged } from "../../../../github/scratch-calls.ts";
import { type Assumption, held, heldIf, notHeld, notSettled, shared } from "../assumption.ts";
import { type Lab, STORE } from "../lab.ts";

/** Several, since a running server spends the same quota between any two. */
const REPEATS = 5;
const NO_304 = notSettled("GitHub answered no read with 304.");

const read = (lab: Lab, etag?: string, api = lab.api) => readBranchIfChanged(api, lab.nameOf(STORE), etag);

/** Reads a branch that doesn't move. `unchanged` has the answers that were 304. */
const reread = shared(async (lab) => {
  const { etag } = await read(lab);
  const answers = [];
  while (answers.length < REPEATS) answers.push(await read(lab, etag));
  return { etag, unchanged: answers.filter(({ data }) => !data) };
});

export const QUOTA: Assumption[] = [
  {
    id: "not-modified",
    claim: "A conditional read of something unchanged is answered with 304 and a Date header.",
    matters: "Most of Slipway's reads are answered so, and it dates what it saw by that header.",
    async settle(lab) {
      const { unchanged } = await reread(lab);
      const dated = unchanged.filter(({ date }) => date).length;
      return heldIf(
        dated > 0 && dated === unchanged.length,
        `Of ${REPEATS} such reads, ${unchanged.length} got 304, and ${dated} of those had the header.`,
      );
    },
  },
  {
    id: "free-304",
    claim: "A 304 costs no quota.",
    matters: "How many pull requests Slipway can serve in an hour rests on it.",
    async settle(lab) {
      const counts = (await reread(lab)).unchanged.map(({ quotaUsed }) => quotaUsed);
      if (counts.length < 2) return NO_304;
      if (!counts.some(Boolean)) return notSettled("This GitHub counts no calls.");
      return new Set(counts).size < counts.length
        ? held("The count of calls stood still from one 304 to another.")
        : notHeld(`The count of calls rose with each of ${counts.length} answers of 304.`);
    },
  },
  {
    id: "etag-per-token",
    claim: "An ETag is good only with the token that fetched it.",
    matters: "Each new token makes Slipway pay for its reads again. It spends less if this doesn't hold.",
    async settle(lab) {
      const { etag, unchanged } = await reread(lab);
      if (unchanged.length === 0) return NO_304;
      const { installation, manners } = lab;
      const { data } = await read(lab, etag, installation.connect(await installation.mintToken(), manners));
      return heldIf(data !== undefined, `With a second token, GitHub answered ${data ? 200 : 304}.`);
    },
  },
];
