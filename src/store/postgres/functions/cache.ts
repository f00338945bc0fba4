// The part of `commit_batch` that changes the cache. ../../sqlite/cache.ts does the same for SQLite.
import { cacheSql, putHoldsSql, releaseSql } from "../../cache-writes.ts";

export const writeCache = `
  IF the_file_holds IS NOT NULL THEN
    ${putHoldsSql("SELECT * FROM unnest(the_file_holds)")};
  END IF;
  IF the_file_releases IS NOT NULL THEN
    DECLARE bounds flyball.file_releases_row;
    BEGIN
      FOREACH bounds IN ARRAY the_file_releases LOOP ${releaseSql("bounds.run", "bounds.low", "bounds.high")}; END LOOP;
    END;
  END IF;
  IF the_cache_notes IS NOT NULL THEN
    ${cacheSql.putNotes("SELECT * FROM unnest(the_cache_notes)")};
  END IF;
  IF the_cache_entries IS NOT NULL OR the_cache_uses IS NOT NULL OR the_cache_claims IS NOT NULL THEN
    -- All nodes write the same rows, and would deadlock if they did so at the same time.
    PERFORM pg_advisory_xact_lock(CAST(CAST('flyball.cache_entries'::regclass AS oid) AS integer), 0);
  END IF;
  IF the_cache_entries IS NOT NULL THEN
    ${cacheSql.putEntries("SELECT *, now, now FROM unnest(the_cache_entries)")};
  END IF;
  IF the_cache_uses IS NOT NULL THEN
    UPDATE flyball.cache_entries SET used_at = now
    WHERE key = ANY(ARRAY(SELECT key FROM unnest(the_cache_uses))) AND used_at <> now;
    ${cacheSql.putRecent("SELECT DISTINCT ON (id) id, key FROM unnest(the_cache_uses)")};
  END IF;
  IF the_cache_claims IS NOT NULL THEN
    ${cacheSql.takeClaims("SELECT * FROM unnest(the_cache_claims) WHERE lease IS NOT NULL")};
    DELETE FROM flyball.cache_claims WHERE ctid = ANY(ARRAY(
      SELECT (SELECT ctid FROM flyball.cache_claims c WHERE c.key = r.key AND c.owner = r.owner)
      FROM unnest(the_cache_claims) r WHERE r.lease IS NULL));
  END IF;`;
