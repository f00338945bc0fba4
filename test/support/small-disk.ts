// A small file system for the tests of a full disk. Their suites use `describeWithMounts`.
import { execFileSync } from "node:child_process";
import { appendFileSync, mkdtempSync, rmdirSync, rmSync, statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

export function mountTmpfs(megabytes: number) {
  const dir = mkdtempSync(join(tmpdir(), "flyball-test-disk-"));
  try {
    execFileSync("mount", ["-t", "tmpfs", "-o", `size=${megabytes}m`, "tmpfs", dir], { stdio: "ignore" });
  } catch (error) {
    rmdirSync(dir);
    throw error;
  }
  return { dir, unmount: () => (execFileSync("umount", ["--lazy", dir]), rmdirSync(dir)) };
}

export function smallDisk(megabytes: number) {
  const { dir, unmount } = mountTmpfs(megabytes);
  onTestFinished(unmount);
  const freeBytes = () => statfsSync(dir).bavail * statfsSync(dir).bsize;
  return {
    dir,
    store: join(dir, "store.db"),
    freeBytes,
    /** Takes all the free space, as another program would. */
    fill() {
      try {
        appendFileSync(join(dir, "ballast"), Buffer.alloc(freeBytes() + 4096));
      } catch (error) {
        if (error.code !== "ENOSPC") throw error;
      }
    },
    free: () => rmSync(join(dir, "ballast")),
  };
}
