import { findProgram, startPostgres } from "./servers.ts";

/**
 * Vitest's global setup. It starts one PostgreSQL for all test files, where each store is a separate schema. Tests that
 * stop the database start their own.
 */
export default async function setup(project) {
  // Node reads these certificates as it starts, which can take longer than the rest of its start. No test needs them.
  delete process.env.NODE_EXTRA_CA_CERTS;
  if (!findProgram("initdb")) return;
  // No test crashes this server, so fsync would only slow each new schema.
  const server = await startPostgres(["fsync=off"]);
  project.provide("postgres", server.url);
  return () => server.remove();
}
