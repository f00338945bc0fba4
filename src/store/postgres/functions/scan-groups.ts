// The loop with which the functions of a poll visit share groups. It follows `scanGroups` in ../../group-scan.ts.
import { groupBounds, tenantBits } from "../../../policy/share-group.ts";

/** The variables that the loop needs. The caller sets `scan_after` and `scan_count`. */
export const scanVariables = `head record; scan_after bigint; scan_count integer;
  seen integer; from_group bigint; is_partial boolean; next_after bigint;`;

/** SQL for a number that is the same for the groups of one priority, and lower for a higher priority. */
export function levelOf(group: string): string {
  return `(${group} >> ${tenantBits})`;
}

/**
 * `head` must hold the first row. `visit` handles that row, and `seek` reads into `head` the first row from the group
 * `from_group` on. The loop ends when `isEnd` holds. `is_partial` then says whether it left groups out, and `next_after`
 * where the next scan continues.
 */
export function scanGroups({ visit, seek, isEnd }: { visit: string; seek: string; isEnd: string }): string {
  return `seen := 0;
  is_partial := false;
  next_after := NULL;
  WHILE NOT (${isEnd}) LOOP
    ${visit}
    seen := seen + 1;
    from_group := head.share_group + 1;
    IF seen >= scan_count THEN
      is_partial := true;
      next_after := head.share_group;
      from_group := ${groupBounds.high};
    ELSIF scan_after > head.share_group AND ${levelOf("scan_after")} = ${levelOf("head.share_group")} THEN
      is_partial := true;
      from_group := scan_after + 1;
    END IF;
    ${seek};
  END LOOP;`;
}
