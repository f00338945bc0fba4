import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import type { Handler } from "hono";
import { getMimeType } from "hono/utils/mime";
import { ApiError } from "./api-error.ts";

/** The addresses of the dashboard's views, which all get the one page. */
const viewPaths = /^\/($|(runs|workflows|cluster|streams)(\/|$))/;

/** Serves the built dashboard. Its files are read once, here, so that no request ever names one on the disk. */
export function assetHandler(): Handler {
  const folder = fileURLToPath(new URL("../dashboard", import.meta.url));
  const files = new Map(
    readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => join(parentPath, name))
      .map((path) => [`/${relative(folder, path)}`, new Uint8Array(readFileSync(path))]),
  );
  return (context) => {
    const path = viewPaths.test(context.req.path) ? "/index.html" : context.req.path;
    const bytes = files.get(path);
    if (!bytes) throw new ApiError(404, "there is no such page");
    return context.body(bytes, 200, {
      "content-type": getMimeType(path) ?? "text/plain; charset=utf-8",
      // The names of the bundle's files hold their digests.
      "cache-control": path.startsWith("/assets/") ? "max-age=31536000, immutable" : "no-cache",
    });
  };
}
