// Defines test suites that need something from the machine: a program, the right to mount, or PostgreSQL.
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { describe, inject, test } from "vitest";
import { findProgram } from "./servers.ts";
import { mountTmpfs } from "./small-disk.ts";

/**
 * Defines a suite that needs programs or files, given as { name or path: Debian package or command }. If one is missing, the suite
 * is skipped with a message that says how to install it. Under CI the suite fails instead.
 */
export function describeWith(needs: Record<string, string>, name: string, body: () => void, options = {}) {
  const missing = Object.entries(needs).filter(
    ([what]) => !(what.startsWith("/") ? existsSync(what) : findProgram(what)),
  );
  if (missing.length === 0) return describe(name, options, body);
  const commands = missing.map(([, from]) => (from.includes(" ") ? from : `sudo apt-get install ${from}`));
  const message = `${name}: needs \`${commands.join("; ")}\``;
  if (process.env.CI !== "true") process.stderr.write(`Skipped ${message}\n`);
  test(message, (context) => {
    if (process.env.CI === "true") throw new Error(message);
    context.skip();
  });
}

/** Defines a suite that mounts a small file system. The suite is skipped if the user may not mount one. */
export function describeWithMounts(name: string, body: () => void) {
  try {
    mountTmpfs(1).unmount();
  } catch {
    process.stderr.write(`Skipped ${name}: needs the right to mount a tmpfs\n`);
    return describe.skip(name, body);
  }
  return describe(name, body);
}

export const minio = { minio: "micromamba install -c conda-forge minio-server" };
export const postgres = { initdb: "postgresql" };

/** Returns the URL of a new, empty store in the tests' PostgreSQL. */
export function postgresStore(url: string = inject("postgres")) {
  return `${url}?schema=s${randomBytes(6).toString("hex")}`;
}

/**
 * Defines the same suite for SQLite and, as a slow suite, for PostgreSQL. `store()` returns the location of a new
 * store, to pass to `project`.
 */
export function describeStores(name: string, body: (store: () => string | undefined) => void) {
  describe(`${name} on SQLite`, () => body(() => undefined));
  describeWith(postgres, `${name} on PostgreSQL`, () => body(() => postgresStore()), slow);
}

/** Marks a test that waits for a lease to expire or moves much data. Only `npm run test:slow` runs such tests. */
export const slow = { tags: ["slow"] };
