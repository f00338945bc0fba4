// Lets the stores' drivers load when a program that calls `connect` has been bundled into one file.
// In a CommonJS bundle `import.meta` is empty, and in an ESM bundle there is no `require`.
import { createRequire } from "node:module";
import { FlyballError } from "../values/errors.ts";

/** A native addon cannot be bundled, so this loads it from node_modules in a way that bundlers do not follow. */
export function requireAddon(name: string): unknown {
  const fromHere = createRequire((import.meta.url as string | undefined) ?? __filename);
  try {
    // Some package managers show a package only to those that depend on it, and a bundle is not inside Flyball.
    return createRequire(fromHere.resolve("flyball/package.json"))(name);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "MODULE_NOT_FOUND") throw error;
    const message = `SQLite needs the addon ${name}, which cannot be bundled; install flyball beside the bundle`;
    throw new FlyballError(message, { cause: error });
  }
}

/**
 * `pg` is CommonJS. In an ESM bundle, esbuild replaces its `require` with a stand-in that calls the global `require`,
 * and throws if there is none. This defines that global, and only in such a bundle.
 */
export function allowBundledRequire(): void {
  if (typeof require === "undefined") return;
  try {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- This tests the bundler's stand-in.
    require("node:events");
  } catch {
    globalThis.require = createRequire(import.meta.url);
  }
}
