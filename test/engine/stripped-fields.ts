// Workflows whose schemas strip a password, and a search of the store for it. A test and a soak share them.
import { dumpPostgres, dumpSqlite } from "../stored/dump.ts";

// The description of `form` tells which fields it strips. Only the code of `login` knows that it drops the password.
export const flows = `import { z } from "zod";
const user = z.object({ name: z.string(), token: z.number().default(Math.random) });
const hidden = user.extend({ password: z.string() }).transform(({ password, ...rest }) => ({ ...rest, length: password.length }));
const echo = (flow, input) => flow.task("t", { input }, async ({ input }) => (input.name === "slow" && (note("slow"), await gate("slow")), input));
export const form = workflow("form", { input: user }, echo);
export const login = workflow("login", { input: hidden }, echo);
export const parent = workflow("parent", (flow) => flow.call("child", login, flow.task("make", {}, () => ({ name: "ann", password: "from-parent" }))));
export const wait = workflow("wait", (flow) => ({ plain: flow.signal("plain", { schema: user }), hidden: flow.signal("hidden", { schema: hidden }) }));`;

export const secret = "hunter2";

/** How often the text occurs in the store's tables, as text or in binary values. */
export function countInStore({ store }, text) {
  const dump = (store.startsWith("postgres") ? dumpPostgres(store) : dumpSqlite(store)).toLowerCase();
  return dump.split(text).length + dump.split(Buffer.from(text).toString("hex")).length - 2;
}
