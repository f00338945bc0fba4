import { resolve } from "node:path";

export const defaultStore = ".flyball/store.db";

export function storeLocation(given: string | undefined): string {
  return given || process.env.FLYBALL_STORE || defaultStore;
}

export function isPostgres(store: string): boolean {
  return /^postgres(ql)?:\/\//i.test(store);
}

/** The folder under which attempts get their `ctx.dir`. */
export function filesLocation(store: string, given?: string): string {
  return resolve(given || process.env.FLYBALL_FILES || (isPostgres(store) ? ".flyball/files" : `${store}-files`));
}

/** The store as it may be shown and stored: without a password or any other secret. */
export function describeStore(store: string): string {
  if (!isPostgres(store)) return store;
  // Not by `URL`: a password with a stray "#" or "/" would come through as another part.
  const [, scheme, rest = ""] = /^(\w+:\/\/)(.*)$/s.exec(store)!;
  const [, address = "", query = ""] = /^([^?]*)\??(.*)$/s.exec(
    rest.replace(/[?&](ssl)?password=[^&]*/gi, "?").replace(/^([^:@/]*):.*@/s, "$1@"),
  )!;
  const kept = query.split(/[?&]/).filter((pair) => /^(schema|host|port|sslmode)=/.test(pair));
  return scheme + address + (kept.length > 0 ? `?${kept.join("&")}` : "");
}
