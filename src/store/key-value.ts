import type { Driver } from "./driver.ts";

export interface KeyValueEntry<T> {
  key: string;
  value: T;
  at: number;
}

/** Small records of one kind, by key, as JSON. The last write wins. */
export class KeyValueStore<T> {
  readonly #driver: Driver;
  readonly #kind: string;

  constructor(driver: Driver, kind: string) {
    this.#driver = driver;
    this.#kind = kind;
  }

  async put(entries: readonly (readonly [key: string, value: T])[]): Promise<void> {
    if (entries.length === 0) return;
    const upsert = `INSERT INTO flyball.facts (kind, key, value, at) VALUES ($1, $2, $3, flyball.now_ms())
      ON CONFLICT (kind, key) DO UPDATE SET value = excluded.value, at = excluded.at`;
    // One order for all writers, so that two cannot deadlock.
    const ordered = entries.toSorted(([a], [b]) => (a < b ? -1 : 1));
    await this.#driver.transact(ordered.map(([key, value]) => [upsert, this.#kind, key, JSON.stringify(value)]));
  }

  /** Those with the keys, or all. */
  async list(keys?: readonly string[]): Promise<KeyValueEntry<T>[]> {
    const select = "SELECT key, value, at FROM flyball.facts WHERE kind = $1";
    const rows = await (keys
      ? this.#driver.query<KeyValueEntry<string>>(`${select} AND key = ANY($2)`, this.#kind, keys)
      : this.#driver.query<KeyValueEntry<string>>(select, this.#kind));
    return rows.map((row) => ({ ...row, value: JSON.parse(row.value) as T }));
  }

  async get(key: string): Promise<T | undefined> {
    return (await this.list([key]))[0]?.value;
  }
}
