import type { Assumption } from "../assumption.ts";
import { CHECKS } from "./checks.ts";
import { COMMENTS } from "./comments.ts";
import { DELIVERIES } from "./deliveries.ts";
import { HEADS } from "./heads.ts";
import { MERGING } from "./merging.ts";
import { OUT_OF_REACH } from "./out-of-reach.ts";
import { QUOTA } from "./quota.ts";
import { REFS } from "./refs.ts";

/**
 * Those of one topic share steps, and are settled in this order. The last of `HEADS` closes the pull request that
 * `COMMENTS` uses too.
 */
export const TOPICS = [COMMENTS, HEADS, MERGING, REFS, CHECKS, QUOTA, DELIVERIES];

export const ASSUMPTIONS: Assumption[] = [...TOPICS.flat(), ...OUT_OF_REACH];
