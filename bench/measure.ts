export interface Figure {
  name: string;
  unit: string;
  value: number;
  /** The value must stay under this. */
  target?: number;
  /** The value must not pass this. */
  atMost?: number;
  /** The value must reach this. */
  atLeast?: number;
  /** Decimal places to print, if not 1. */
  digits?: number;
  /** An earlier figure, as docs/contributing/performance.md explains. */
  baseline?: number;
}

/** What a `*.bench.ts` file exports. */
export interface Benchmark {
  run(): Promise<Figure[]>;
}

/** Each round's milliseconds, in the order in which they ran. */
export const timeRounds = (rounds: number, work: () => void): number[] =>
  Array.from({ length: rounds }, () => {
    const start = performance.now();
    work();
    return performance.now() - start;
  });

export const median = (values: number[]): number =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? Number.NaN;

type Timing = Pick<Figure, "name" | "baseline"> & { rounds: number[] };

/** Two ways to do one thing, which took turns. The first round warms both up, and isn't counted. */
export function compared(ours: Timing, theirs: Timing, share: Pick<Figure, "target" | "baseline">): Figure[] {
  const figureOf = ({ rounds, ...named }: Timing) => ({ ...named, unit: "ms", value: median(rounds.slice(1)) });
  const [first, second] = [figureOf(ours), figureOf(theirs)];
  const value = (100 * first.value) / second.value;
  return [first, second, { name: "the first as a share of the second", unit: "%", value, ...share }];
}

export const calls = (name: string, value: number, baseline: number | undefined, atMost?: number): Figure => ({
  ...{ name, value, baseline, atMost },
  ...{ unit: "calls", digits: Number.isInteger(value) ? 0 : 1 },
});
