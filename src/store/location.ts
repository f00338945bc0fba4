// Reads and checks the `store` option, which is a SQLite path or a PostgreSQL URL, and hides its secrets in messages.
// The CLI, the client and the drivers call it.
import { resolve } from "node:path";
import { InputError } from "../values/errors.ts";
import { badValue } from "../values/units.ts";

export const defaultStore = ".flyball/store.db";

/** A node passes its own store, without the password, to the code that it starts as `FLYBALL_PARENT_STORE`. */
export function storeLocation(given: string | undefined): string {
  return given || process.env.FLYBALL_STORE || process.env.FLYBALL_PARENT_STORE || defaultStore;
}

export function isPostgres(store: string): boolean {
  return /^postgres(ql)?:\/\//i.test(store);
}

/** A mistyped URL must not become a local store, in a folder whose name contains the URL's password. */
export function checkIsPath(store: string): void {
  const [, before, scheme] = /^([^/]*?)([a-z][a-z\d+]{0,30}):\//i.exec(store) ?? [];
  if (scheme === undefined) return;
  const found = /^postgres(ql)?$/i.test(scheme)
    ? `one with ${before ? "a space, a quote or other text before it" : "a single slash"}`
    : `a ${scheme}:// URL`;
  throw new InputError(`a store is the path of a file or a postgres:// URL, not ${found}`);
}

/** Separates the schema, which is Flyball's own parameter, from the URL that `pg` gets. */
export function readPostgresUrl(store: string): { url: string; schema: string } {
  // This looks for a comma in the host part, as in postgres://a,b/database.
  if (/^[^/]+\/\/([^/]*@)?[^/@?]*,[^/@]*(\/[^@]*)?$/.test(store.split("?")[0]!))
    throw new InputError("the store's URL names several hosts; give one address that always leads to the primary");
  // `pg` accepts a user with no host, as for a Unix socket, but `URL` does not.
  if (!URL.canParse(store.replace("@/", "@localhost/"))) {
    throw new InputError(
      "the store's URL cannot be read; it has the form postgres://user:password@host:5432/database, with %23 for # and %2F for / in the password",
    );
  }
  const [address = "", query = ""] = store.split(/\?(.*)/s);
  const params = new URLSearchParams(query);
  const schema = params.get("schema") ?? "flyball";
  // PostgreSQL's names have at most 63 bytes, and the name of the notification channel adds a dot to the schema's.
  if (!/^[a-z_][a-z\d_]{0,61}$/.test(schema))
    throw badValue("the store's schema", "a name of small letters, digits and _", schema);
  // Flyball sets `application_name` itself, to tell its own stalled transactions from those of other programs.
  for (const name of ["schema", "application_name"]) params.delete(name);
  // With `query_timeout`, `pg` would cancel a large call on every try. The driver has its own timeout for a server that
  // does not answer.
  params.delete("query_timeout");
  // `pg` checks the certificate in these modes too, and prints a long warning on every start unless the mode is
  // `verify-full`.
  if (/^(prefer|require|verify-ca)$/.test(params.get("sslmode") ?? "") && !params.has("uselibpqcompat"))
    params.set("sslmode", "verify-full");
  // For psql, "system" means the system's certificate authorities, but `pg` would read it as a file name.
  if (params.get("sslrootcert") === "system") {
    params.delete("sslrootcert");
    params.set("sslmode", "verify-full");
  }
  return { url: params.size > 0 ? `${address}?${params}` : address, schema };
}

/** The folder under which each attempt gets a working folder, which the task sees as `ctx.dir`. */
export function filesLocation(store: string, given?: string): string {
  const folder = filesUrl(given) ? undefined : given || process.env.FLYBALL_FILES;
  return resolve(folder || (isPostgres(store) ? ".flyball/files" : `${store}-files`));
}

/** The `files` option if it is a URL, such as s3://bucket/prefix. The default folder then holds the local copies. */
export function filesUrl(given?: string): string | undefined {
  const location = given || process.env.FLYBALL_FILES;
  return location && /^[a-z][a-z\d+]+:\//i.test(location) ? location : undefined;
}

/** The store as it may be shown and stored: without a password or any other secret. */
export function describeStore(store: string): string {
  if (!isPostgres(store)) return store;
  // `URL` is not used, because it would take a password with a stray "#" or "/" for another part of the address.
  const [, scheme, rest = ""] = /^(\w+:\/\/)(.*)$/s.exec(store)!;
  const [, address = "", query = ""] = /^([^?]*)\??(.*)$/s.exec(
    rest.replace(/[?&](ssl)?password=[^&]*/gi, "?").replace(/^([^:@/]*):.*@/s, "$1@"),
  )!;
  const kept = query.split(/[?&]/).filter((pair) => /^(schema|host|port|sslmode)=/.test(pair));
  return scheme + address + (kept.length > 0 ? `?${kept.join("&")}` : "");
}
