// Batches pay while most pull requests are good, so their size follows how many have failed lately.

const REMEMBERED = 200;
/** As if this many had landed before, so that a first failure doesn't end batching. */
const HEAD_START = 20;

export const withResults = (failures: boolean[] = [], ...latest: boolean[]): boolean[] =>
  [...failures, ...latest].slice(-REMEMBERED);

export const badShareOf = (failures: boolean[] = []): number =>
  failures.filter(Boolean).length / Math.min(REMEMBERED, failures.length + HEAD_START);

/**
 * From that share of bad pull requests on, the sizes of the first, the second and each further batch under test.
 * They merge the most at depth 3. The first is smallest, since its failure wastes every run behind it.
 */
const SIZES = [
  { from: 0.21, sizes: [1, 1, 1] },
  { from: 0.125, sizes: [1, 3, 6] },
  { from: 0.08, sizes: [3, 6, 6] },
  { from: 0.06, sizes: [6, 6, 8] },
];
/** Below those shares, how many bad pull requests a batch may be expected to hold. */
const BAD_IN_A_BATCH = 0.4;

/** `ahead` is how many trials are ahead of the batch. */
export function batchSize({ batch, badShare = 0 }: { batch: number; badShare?: number }, ahead: number): number {
  const sizes = SIZES.find(({ from }) => badShare >= from)?.sizes;
  return Math.min(batch, sizes?.[ahead] ?? sizes?.at(-1) ?? Math.ceil(BAD_IN_A_BATCH / badShare));
}
