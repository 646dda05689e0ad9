/** The other CI that a head is still to hear from. A stored format. */
export interface ExpectedChecks {
  head: string;
}
