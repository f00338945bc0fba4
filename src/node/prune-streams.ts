import { rm } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { streamFolder } from "../space/folder.ts";
import { withSizeThatFits } from "../space/full-disk.ts";
import { SHARED_POOL } from "../space/records.ts";
import type { Space } from "../space/space.ts";
import type { StreamRecord } from "../space/streams.ts";

const streamsPerPage = 200;
const chunksPerStep = 2000;

/** The finished streams that ended at least `ageMs` ago, a page at a time. */
export async function* expiredStreams(space: Space, ageMs: number): AsyncGenerator<StreamRecord[]> {
  const cutoff = (await space.cluster.view(SHARED_POOL)).now - ageMs;
  for (let before: number | undefined; ;) {
    const page = await space.streams.list(streamsPerPage, before);
    yield page.filter(({ endedAt }) => endedAt !== null && endedAt <= cutoff);
    if (page.length < streamsPerPage) return;
    before = page.at(-1)!.key;
  }
}

/** Deletes the streams with their items and folders, in small steps, and says how many. Unfinished ones are passed over. */
export async function deleteStreams(space: Space, filesDir: string, streams: readonly StreamRecord[]): Promise<number> {
  const deleted = streams.length > 0 ? await space.streams.delete(streams.map(({ key }) => key)) : 0;
  // This also finishes what an interrupted prune left.
  for (const key of await space.streams.remains()) {
    await rm(streamFolder(filesDir, key), { recursive: true, force: true, maxRetries: 2 });
    while (!(await withSizeThatFits(chunksPerStep, (count) => space.streams.clear(key, count)))) await sleep(2);
  }
  return deleted;
}
