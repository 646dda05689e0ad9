import type { Lab } from "./lab.ts";

export interface Verdict {
  status: "held" | "not-held" | "not-settled";
  /** Never GitHub's own words, which can name private repositories, rules and people. */
  observed: string;
}

export interface Assumption {
  id: string;
  claim: string;
  /** What in Slipway depends on it. */
  matters: string;
  settle(lab: Lab): Promise<Verdict>;
}

export const held = (observed: string): Verdict => ({ status: "held", observed });
export const notHeld = (observed: string): Verdict => ({ status: "not-held", observed });
export const notSettled = (observed: string): Verdict => ({ status: "not-settled", observed });
export const heldIf = (isSo: boolean, observed: string): Verdict => (isSo ? held : notHeld)(observed);

/** Steps that several assumptions judge. They happen once in a run. */
export function shared<T>(steps: (lab: Lab) => Promise<T>): (lab: Lab) => Promise<T> {
  const results = new WeakMap<Lab, Promise<T>>();
  return (lab) => {
    const result = results.get(lab) ?? steps(lab);
    results.set(lab, result);
    return result;
  };
}

/** Such as "2 s before". */
export const offset = (seconds: number): string =>
  seconds === 0 ? "in the same second as" : `${Math.abs(seconds)} s ${seconds < 0 ? "before" : "after"}`;
