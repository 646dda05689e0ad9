/** Things that are costly to make, each made once for all who hold it at the same time, and disposed of by the last. */
export class Shared<Value extends { dispose(): Promise<void> }> {
  readonly #held = new Map<string, { making: Promise<Value>; holders: Set<symbol> }>();

  async hold(key: string, make: () => Promise<Value>): Promise<{ value: Value; release(): Promise<void> }> {
    const entry = this.#held.get(key) ?? { making: make(), holders: new Set() };
    const holder = Symbol();
    this.#held.set(key, entry);
    entry.holders.add(holder);
    const leavesLast = () => entry.holders.delete(holder) && entry.holders.size === 0 && this.#held.delete(key);
    try {
      const value = await entry.making;
      return { value, release: async () => (leavesLast() ? value.dispose() : undefined) };
    } catch (error) {
      leavesLast();
      throw error;
    }
  }
}
