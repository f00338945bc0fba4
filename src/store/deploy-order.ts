// The order in which nodes first served the store's graphs. Nodes and the controller use it to tell which of two graphs
// is newer when the workflows' `version` options do not. It is a counter and not a time, so a clock that is set back
// cannot change it.
import { Queries } from "./queries.ts";

export class DeployOrder extends Queries {
  /** A graph's position never changes once it has one. */
  readonly #positions = new Map<string, number>();

  /** Gives the next position to each of these stored graphs that has none yet. */
  async append(hashes: readonly string[]): Promise<void> {
    const update = `UPDATE flyball.graphs SET deploy_order = (SELECT coalesce(max(deploy_order), 0) + 1 FROM flyball.graphs)
      WHERE hash = $1 AND deploy_order IS NULL`;
    for (const hash of await this.#loadPositions(hashes)) await this.write([update, hash]);
  }

  /** Sorts the graphs from the oldest to the newest. Graphs that share a position keep their order. */
  async sort<T extends { hash: string }>(graphs: readonly T[]): Promise<T[]> {
    await this.#loadPositions(graphs.map(({ hash }) => hash));
    const positionOf = ({ hash }: T): number => this.#positions.get(hash) ?? 0;
    return graphs.toSorted((a, b) => positionOf(a) - positionOf(b));
  }

  /** Reads the positions that are not cached, and returns the graphs that have none. */
  async #loadPositions(hashes: readonly string[]): Promise<string[]> {
    const unknown = hashes.filter((hash) => !this.#positions.has(hash));
    if (unknown.length === 0) return [];
    const rows = await this.sql.query<{ hash: string; position: number }>(
      "SELECT hash, deploy_order AS position FROM flyball.graphs WHERE hash = ANY($1) AND deploy_order IS NOT NULL",
      unknown,
    );
    for (const { hash, position } of rows) this.#positions.set(hash, position);
    return unknown.filter((hash) => !this.#positions.has(hash));
  }
}
