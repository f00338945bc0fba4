// Stores what only services need: the order of their deploys, and the commands of a person. A service is a stream that
// nodes run by themselves, so its items and its state are in streams.ts.
import { newSalt } from "../values/names.ts";
import { Queries } from "./queries.ts";
import { unowned } from "./streams.ts";

/** A node's code for one service. A deploy is one version of that code, and a later deploy has a higher number. */
export interface ServiceOffer {
  workflow: string;
  /** The hash of the graph. */
  graph: string;
  deploy: number;
  /** The service's latest deploy at the time when the node started. */
  latestAtStart: number;
}

export class ServiceStore extends Queries {
  /** Numbers the code, unless a node has served it before. `code` is a hash of the workflow's source. */
  async registerDeploy(workflow: string, graph: string, code: string): Promise<ServiceOffer> {
    const [, numbers] = await this.sql.transact([
      [
        "INSERT INTO flyball.service_deploys (workflow, graph, code) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        ...[workflow, graph, code],
      ],
      [
        `SELECT max(CASE WHEN graph = $2 AND code = $3 THEN key END) AS deploy, max(key) AS "latestAtStart"
         FROM flyball.service_deploys WHERE workflow = $1`,
        ...[workflow, graph, code],
      ],
    ]);
    return { workflow, graph, ...(numbers![0] as Pick<ServiceOffer, "deploy" | "latestAtStart">) };
  }

  /** An owner learns of the pause from its next commit. Without one, raising `seq` defeats a takeover that has begun. */
  async pause(key: number): Promise<void> {
    await this.sql.transact([
      ["UPDATE flyball.streams SET paused = 1 WHERE key = $1", key],
      [`UPDATE flyball.streams SET owner = NULL, seq = seq + 1 WHERE key = $1 AND ${unowned}`, key],
    ]);
  }

  /** Also reopens a service whose source has ended, and lets older code have a service that no node runs. */
  async resume(key: number): Promise<void> {
    const update = `UPDATE flyball.streams SET paused = 0, state = 'running', ended_at = NULL,
      deploy = CASE WHEN ${unowned} THEN 0 ELSE deploy END WHERE key = $1`;
    await this.write([update, key]);
  }

  /**
   * Replaces a service that has no owner with a new one of the same name, and returns false if it has an owner. The old
   * one is left as a deleted stream, for the next prune to clear away.
   */
  async replace(key: number, options: { id: string; keepsPosition: boolean; isPaused: boolean }): Promise<boolean> {
    const { id, keepsPosition, isPaused } = options;
    const [, , old] = await this.sql.transact([
      [`UPDATE flyball.streams SET id = NULL, salt = NULL WHERE key = $1 AND ${unowned}`, key],
      [
        `INSERT INTO flyball.streams
           (id, workflow, graph, live, objective, retain_ms, kind, salt, paused, position, created_at, updated_at)
         SELECT $2, workflow, graph, live, objective, retain_ms, kind, $3, $4, ${keepsPosition ? "position" : "NULL"},
           flyball.now_ms(), flyball.now_ms()
         FROM flyball.streams WHERE key = $1 AND id IS NULL ON CONFLICT (id) DO NOTHING`,
        ...[key, id, newSalt(), Number(isPaused)],
      ],
      ["SELECT key FROM flyball.streams WHERE key = $1 AND id IS NOT NULL", key],
    ]);
    return old!.length === 0;
  }

  /** Notes that a person has seen the first `count` gaps of a stream's source. */
  async dismissGaps(key: number, count: number): Promise<void> {
    const update = "UPDATE flyball.streams SET dismissed_gaps = $2 WHERE key = $1 AND dismissed_gaps < $2";
    await this.write([update, key, count]);
  }
}
