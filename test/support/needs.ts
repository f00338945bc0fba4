import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { describe, inject, test } from "vitest";
import { findProgram } from "./servers.ts";
import { mountTmpfs } from "./small-disk.ts";

/**
 * A suite that needs programs or files, given as { name or path: Debian package }. Without them it is skipped by name,
 * with the line that installs them; under CI it fails.
 */
export function describeWith(needs: Record<string, string>, name: string, body: () => void, options = {}) {
  const missing = Object.entries(needs).filter(
    ([what]) => !(what.startsWith("/") ? existsSync(what) : findProgram(what)),
  );
  if (missing.length === 0) return describe(name, options, body);
  const message = `${name}: needs \`sudo apt-get install ${missing.map(([, debian]) => debian).join(" ")}\``;
  if (process.env.CI !== "true") process.stderr.write(`Skipped ${message}\n`);
  test(message, (context) => {
    if (process.env.CI === "true") throw new Error(message);
    context.skip();
  });
}

/** A suite that mounts a small file system. Where that is not allowed, as for any user but root, it is skipped by name. */
export function describeWithMounts(name: string, body: () => void) {
  try {
    mountTmpfs(1).unmount();
  } catch {
    process.stderr.write(`Skipped ${name}: needs the right to mount a tmpfs\n`);
    return describe.skip(name, body);
  }
  return describe(name, body);
}

export const postgres = { initdb: "postgresql" };

/** A new, empty store in the tests' PostgreSQL. */
export function postgresStore(url: string = inject("postgres")) {
  return `${url}?schema=s${randomBytes(6).toString("hex")}`;
}

/** The same suite on both stores, with PostgreSQL's as a slow one. `store()` gives a new store, for `project({ store })`. */
export function describeStores(name: string, body: (store: () => string | undefined) => void) {
  describe(`${name} on SQLite`, () => body(() => undefined));
  describeWith(postgres, `${name} on PostgreSQL`, () => body(() => postgresStore()), slow);
}

/** The options of a test that waits out leases or moves much data. `npm test` leaves it to `npm run test:slow`. */
export const slow = { tags: ["slow"] };
