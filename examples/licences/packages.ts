import { createReadStream, existsSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";

export interface Package {
  name: string;
  version: string;
  licence: string;
  bytes: number;
  gzipBytes: number;
}

/** The folders of all packages under a `node_modules`, nested ones included. */
export async function findPackages(folder: string): Promise<string[]> {
  const found: string[] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (!entry.isDirectory()) continue;
    if (entry.name.startsWith("@")) found.push(...(await findPackages(path)));
    if (!existsSync(join(path, "package.json"))) continue;
    found.push(path);
    if (existsSync(join(path, "node_modules"))) found.push(...(await findPackages(join(path, "node_modules"))));
  }
  return found;
}

async function* contentsOf(folder: string): AsyncGenerator<Buffer> {
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isFile()) yield* createReadStream(path);
    else if (entry.isDirectory() && entry.name !== "node_modules") yield* contentsOf(path);
  }
}

type Licence = string | { type: string };

export async function measurePackage(folder: string): Promise<Package> {
  const manifest = await readFile(join(folder, "package.json"), "utf8");
  const { name, version, license, licenses } = JSON.parse(manifest) as Package & {
    license?: Licence;
    licenses?: Licence[];
  };
  // Old packages give an object, or a list of choices.
  const names = [license ?? licenses ?? []].flat().map((one) => (typeof one === "string" ? one : one.type));
  const gzip = createGzip();
  let gzipBytes = 0;
  await pipeline(contentsOf(folder), gzip, async (compressed) => {
    for await (const chunk of compressed) gzipBytes += (chunk as Buffer).length;
  });
  return { name, version, licence: names.join(" OR ") || "none stated", bytes: gzip.bytesWritten, gzipBytes };
}
