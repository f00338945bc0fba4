// The part of a poll that finds the task queues that have work, and the share groups that wait in each.
// ../../sqlite/queue-heads.ts has the same rules for SQLite, and explains them.
import { DEFAULT_GROUP, groupBounds } from "../../../policy/share-group.ts";
import { scanLimits } from "../../group-scan.ts";
import { replyRow } from "./fragments.ts";
import { scanGroups, scanVariables } from "./scan-groups.ts";

const readyJobs = "flyball.queue WHERE pool = the_pool AND holder IS NULL AND limit_id IS NULL";
const waitingPermits = (limit: string): string =>
  `flyball.permits WHERE limit_id = ${limit} AND queue_id = the_queue AND holder IS NULL`;

/** `row` has the head's group and rank. The head of a limit also has the limit's id. */
function returnHead(row: string, limit?: string): string {
  const rows = limit ? waitingPermits(limit) : `${readyJobs} AND queue_id = the_queue`;
  return `waiting := NULL;
    IF counts_default OR ${row}.share_group <> ${DEFAULT_GROUP} THEN
      waiting := (SELECT nullif(count(*), ${scanLimits.counted}) FROM (SELECT FROM ${rows}
        AND share_group = ${row}.share_group ORDER BY rank, run LIMIT ${scanLimits.counted}) counted);
    END IF;
    RETURN NEXT ${replyRow(limit ? "limited-head" : "head", "the_queue", `${row}.rank`, "waiting", `nullif(${row}.share_group, ${DEFAULT_GROUP})`, limit)};`;
}

function beginScan(isLimited: boolean): string {
  return `scan_after := NULL;
    scan_count := ${scanLimits.groups};
    IF scans IS NOT NULL THEN
      SELECT min(s.after_group), coalesce(min(s.count), scan_count) INTO scan_after, scan_count FROM unnest(scans) s
        WHERE s.queue_id = the_queue AND s.is_limited = ${isLimited};
    END IF;`;
}

const seekReady = `SELECT queue_id, share_group, rank INTO head FROM ${readyJobs}
  AND (queue_id, share_group) >= (the_queue, from_group) ORDER BY queue_id, share_group, rank LIMIT 1`;

const seekPermit = (row: string, group: string, limit: string): string => `SELECT share_group, limit_id, rank,
    (SELECT open_at FROM flyball.limit_queues l WHERE (l.limit_id, l.queue_id) = (p.limit_id, p.queue_id)) AS open_at
  INTO ${row} FROM flyball.permits p WHERE holder IS NULL AND share_group <> ${DEFAULT_GROUP} AND queue_id = the_queue
    AND (share_group, limit_id) >= (${group}, ${limit}) ORDER BY share_group, limit_id, rank LIMIT 1`;

const visitKeys = `permit := head;
  FOR keys IN 1..${scanLimits.keysPerGroup} LOOP
    IF permit.open_at <= now THEN ${returnHead("permit", "permit.limit_id")} END IF;
    ${seekPermit("permit", "head.share_group", "permit.limit_id + 1")};
    EXIT WHEN permit.share_group IS DISTINCT FROM head.share_group;
  END LOOP;`;

const openLimits = (order: string): string => `ARRAY(SELECT limit_id FROM flyball.limit_queues
  WHERE pool = the_pool AND queue_id = the_queue AND open_at <= now ORDER BY open_at ${order} LIMIT scan_count)`;

/** The function for one task queue in which a limit has room. */
export const pollLimited = `
CREATE FUNCTION flyball.poll_limited(the_pool bigint, the_queue bigint, now bigint, scans flyball.scans_row[],
  counts_default boolean)
RETURNS SETOF flyball.reply_row LANGUAGE plpgsql AS $$
DECLARE
  ${scanVariables}
  waiting integer;
  limits bigint[];
  has_more_limits boolean;
  the_limit bigint;
  permit record;
BEGIN
  ${beginScan(true)}
  limits := ${openLimits("ASC")};
  has_more_limits := cardinality(limits) = scan_count;
  IF has_more_limits THEN limits := ARRAY(SELECT DISTINCT unnest(limits || ${openLimits("DESC")})); END IF;
  FOREACH the_limit IN ARRAY limits LOOP
    SELECT share_group, rank INTO permit FROM ${waitingPermits("the_limit")} ORDER BY share_group, rank LIMIT 1;
    ${returnHead("permit", "the_limit")}
  END LOOP;
  ${seekPermit("head", String(groupBounds.low), "0")};
  ${scanGroups({ visit: visitKeys, seek: seekPermit("head", "from_group", "0"), isEnd: "head.share_group IS NULL" })}
  IF is_partial OR has_more_limits THEN RETURN NEXT ${replyRow("limited-scan", "the_queue", "next_after")}; END IF;
END $$;`;

export const headVariables = `${scanVariables} waiting integer; the_queue bigint; limited record;`;

/** The statements for the function `poll`. They lower `wake` to the time at which a rate limit next allows a task. */
export const returnHeads = `
  the_queue := 0;
  from_group := ${groupBounds.low};
  ${seekReady};
  WHILE head.queue_id IS NOT NULL LOOP
    the_queue := head.queue_id;
    ${beginScan(false)}
    ${scanGroups({ visit: returnHead("head"), seek: seekReady, isEnd: "head.queue_id IS DISTINCT FROM the_queue" })}
    IF is_partial THEN RETURN NEXT ${replyRow("scan", "the_queue", "next_after")}; END IF;
  END LOOP;
  the_queue := -1;
  LOOP
    SELECT queue_id, open_at INTO limited FROM flyball.limit_queues
      WHERE pool = the_pool AND queue_id > the_queue AND open_at IS NOT NULL
    ORDER BY queue_id, open_at LIMIT 1;
    EXIT WHEN NOT FOUND;
    the_queue := limited.queue_id;
    IF limited.open_at > now THEN wake := least(wake, ceil(limited.open_at));
    ELSE RETURN QUERY SELECT * FROM flyball.poll_limited(the_pool, the_queue, now, scans, counts_default);
    END IF;
  END LOOP;`;
