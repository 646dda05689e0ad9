/** What came of one phase. */
export interface Verdict {
  summary: string[];
  failures: string[];
  /** All that its judge was shown. */
  evidence: object;
}
