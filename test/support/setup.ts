import { findProgram, startPostgres } from "./servers.ts";

/** One PostgreSQL for all test files; each store is a schema of its own. Tests that stop the database start their own. */
export default async function setup(project) {
  if (!findProgram("initdb")) return;
  const server = await startPostgres();
  project.provide("postgres", server.url);
  return () => server.remove();
}
