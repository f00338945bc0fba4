// Keeps two machines from using one SQLite store. SQLite's write-ahead log needs shared memory, so two machines would
// damage the store without any error. On a network file system, the driver therefore writes its machine's name to a
// file beside the store. In this file a "host" is a machine.
import { existsSync, readFileSync, statfsSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { UnusableStoreError } from "../../values/errors.ts";

/** Linux's `statfs` type numbers for NFS, SMB, CIFS, SMB2, Lustre, GPFS, Ceph and BeeGFS. */
const networkTypes = [0x6969, 0x517b, 0xff534d42, 0xfe534d42, 0x0bd00bd0, 0x47504653, 0x00c36400, 0x19830326];

export function claimForHost(path: string, type = statfsSync(path).type, host = hostname()): void {
  if (!networkTypes.includes(type >>> 0)) return;
  const marker = `${path}-host`;
  const lastHost = existsSync(marker) ? readFileSync(marker, "utf8") : host;
  // The log is removed when the last process closes the store.
  if (lastHost !== host && existsSync(`${path}-wal`)) {
    throw new UnusableStoreError(
      `${path} is in use on ${lastHost}, and SQLite cannot be shared between hosts. Use PostgreSQL for that. If nothing runs there any more, delete ${marker}`,
    );
  }
  writeFileSync(marker, host);
}
