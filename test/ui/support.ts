import { Validator } from "@cfworker/json-schema";
import { expect } from "vitest";
import { until } from "../support/until.ts";

/** Starts `flyball ui` in a project. Every response that `get` and `post` give is checked against the OpenAPI document. */
export async function startUi(app, args: string[] = [], env = {}) {
  const process = app.spawn(["ui", "--json", ...(args.includes("--port") ? args : ["--port", "0", ...args])], {
    env: { FLYBALL_TOKEN: "", NODE_OPTIONS: `--import=${new URL("idle-machine.mjs", import.meta.url)}`, ...env },
  });
  await process.says("Serving");
  const { url, link, token = env.FLYBALL_TOKEN } = JSON.parse(await until("the link", () => process.stdout));
  const headers = { authorization: `Bearer ${token}` };
  let document;

  async function call(method: string, path: string, body?: unknown, more = {}) {
    const raw = typeof body === "string" || body instanceof Uint8Array;
    const init = { method, headers: { ...headers, ...more }, body: raw ? body : JSON.stringify(body) };
    document ??= await (await fetch(`${url}/api/openapi.json`, { headers })).json();
    const response = await fetch(`${url}/api${path}`, init);
    const answer = { status: response.status, body: await response.json(), headers: response.headers };
    const fits = (pattern: string) =>
      new RegExp(`^${pattern.replace(/\{\w+\}/g, "[^/]+")}$`).test(`/api${path.split("?")[0]}`);
    const operation = document.paths[Object.keys(document.paths).find(fits)]?.[method.toLowerCase()];
    if (operation) {
      expect(Object.keys(operation.responses)).toContain(String(answer.status));
      const { schema } = operation.responses[answer.status].content["application/json"];
      const validator = new Validator({ ...schema, components: document.components }, "2020-12");
      expect(validator.validate(answer.body).errors).toEqual([]);
    }
    return answer;
  }

  const read = async (path: string) => {
    const { status, body } = await call("GET", path);
    if (status >= 400) throw new Error(`${path}: ${body.error.message}`);
    return body;
  };
  return {
    process,
    url,
    link,
    token,
    headers,
    read,
    call,
    get: (path: string) => call("GET", path),
    post: (path: string, body?: unknown, more = {}) => call("POST", path, body, more),
    reaches: (id: string, state: string) =>
      until(`${id} to be ${state}`, async () => (await read(`/runs/${encodeURIComponent(id)}/result`)).state === state),
  };
}

/** A workflow with many kinds of step. With the input `fail`, its last task fails until the test releases "mended". */
export const tour = `
  import { z } from "zod";
  export const double = workflow("double", { input: z.number() }, (flow, n) => flow.task("times", { n }, ({ n }) => 2 * n));
  export default workflow("tour", { input: z.object({ words: z.array(z.string()), fail: z.boolean().optional() }) }, (flow, input) => {
    const flaky = flow.task("flaky", {}, (_, ctx) => {
      ctx.log("try", ctx.attempt);
      if (ctx.attempt < 2) throw new TypeError("not yet");
      return new Date(0);
    }, { retries: { count: 1, delay: 50 } });
    const sizes = flow.map("size", input.get("words"), { flaky }, (word, _, ctx) => (ctx.log("saw", word), word.length));
    const doubled = flow.call("twice", double, sizes, { each: true });
    const held = flow.task("hold", {}, () => "held", { undo: () => note("undone") });
    const approval = flow.signal("approval", { schema: z.object({ by: z.string() }), after: [doubled] });
    return flow.task("finish", { doubled, approval, held, input }, ({ doubled, approval, input }) => {
      if (input.fail && !released("mended")) throw new RangeError("cannot finish " + input.words[0]);
      return { doubled, by: approval.by };
    });
  });`;
