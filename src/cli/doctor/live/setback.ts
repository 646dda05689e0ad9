/** A step towards a verdict failed. The message goes in the report, and `detail` only to the terminal. */
export class Setback extends Error {
  readonly detail: string | undefined;

  constructor(message: string, detail?: string) {
    super(message);
    this.detail = detail;
  }
}
