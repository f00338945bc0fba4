import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { project } from "../support/project.ts";

const flows = `import { z } from "zod";
const spec = ({ input }) => input;
export const [text, bytes, json, file] = ["text", "bytes", "json", "file"].map((stdout) =>
  workflow(stdout, (flow, input) => flow.task("c", { input }, command(spec, { stdout }))));
export const call = workflow("call", (flow, input) => flow.task("h", { input }, http(spec)));
export const checked = workflow("checked", (flow, input) => flow.task("h", { input }, http(spec, { schema: z.object({ n: z.string() }) })));
export const busy = workflow("busy", (flow) => flow.task("b", {}, (_, ctx) => { if (ctx.attempt < 3) throw new Overloaded("later", { retryAfter: 1 }); return ctx.attempt; }));`;

async function runner() {
  const p = project(flows);
  const engine = await p.open();
  return [async (name, input) => (await engine.start(name, input)).result(), p];
}

test("a command's words reach it untouched, and its output comes in the form asked for", async () => {
  const [run, p] = await runner();
  const hostile = "$(touch pwned); `id` 'a' \"b\" * \n";
  expect(await run("text", { argv: ["printf", "%s", hostile] })).toBe(hostile);
  expect(await run("text", { argv: [["cat"], ["sort", "-n"], ["tr", "\n", " "]], stdin: "3\n1\n2\n" })).toBe("1 2 3 ");
  expect(await run("text", { argv: ["sh", "-c", "echo $A; pwd"], env: { A: "b" }, cwd: p.dir })).toBe(`b\n${p.dir}\n`);
  expect(await run("text", { argv: ["true"], stdin: Buffer.alloc(5_000_000) })).toBe("");
  expect(await run("text", { argv: [["head", "-c", "9000000", "/dev/zero"], ["cat"], ["wc", "-c"]] })).toMatch(
    /9000000/,
  );
  expect(await run("bytes", { argv: ["cat"], stdin: Buffer.from([255, 0]) })).toEqual(Buffer.from([255, 0]));
  expect(await run("json", { argv: ["echo", '{"a":1}'] })).toEqual({ a: 1 });
  expect(readFileSync(await run("file", { argv: ["echo", "in a file"] }), "utf8")).toBe("in a file\n");
});

test("a command that fails says which program, how, and the end of its stderr", async () => {
  const [run] = await runner();
  const echo = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => echo.mockRestore());
  const noisy = ["sh", "-c", "seq 5000 >&2; echo the last words >&2; exit 3"];
  await expect(run("text", { argv: [noisy, ["cat"]] })).rejects.toThrow(
    /sh exited with code 3; its stderr ended:\n4982\n[^]*the last words$/,
  );
  await expect(run("text", { argv: ["sh", "-c", "kill -9 $$"] })).rejects.toThrow("sh was killed by SIGKILL");
  for (const argv of [["no-such-program"], [["no-such-program"], ["cat"]], [["yes"], ["no-such-program"]]]) {
    await expect(run("text", { argv })).rejects.toThrow("no-such-program was not found");
  }
  await expect(run("text", { argv: "ls -l" })).rejects.toThrow("argv must be a list of strings");
  await expect(run("text", { argv: ["ls"], cwd: "/no/where" })).rejects.toThrow("the folder /no/where does not exist");
  await expect(run("json", { argv: ["echo", "{"] })).rejects.toThrow("output is not JSON");
  await expect(run("bytes", { argv: ["cat", "/dev/zero"] })).rejects.toThrow("is larger than 64 MiB");
});

test("http gives the body, fails outside 2xx, and waits out a 429 without spending a retry", async () => {
  const refusals = [];
  const server = createServer(async (request, response) => {
    const answer = (status, headers, body) => response.writeHead(status, headers).end(body);
    if (request.url === "/echo") {
      return answer(
        200,
        { "content-type": "application/json" },
        JSON.stringify({ n: 1, method: request.method, sent: await text(request) }),
      );
    }
    if (request.url === "/image") return answer(200, { "content-type": "image/png;charset=UTF-8" }, Buffer.from([255]));
    const charset = /^\/text\/(.*)/.exec(request.url)?.[1];
    if (charset) {
      const body = charset === "windows-1252" ? Buffer.from([0x80]) : "€";
      return answer(200, { "content-type": `text/plain; charset=${charset}` }, body);
    }
    if (request.url === "/cut") return response.writeHead(200).write("half", () => request.socket.end());
    if (request.url === "/untyped") return answer(200, {}, Buffer.from([255]));
    if (request.url === "/never") return answer(429, { "retry-after": "86400" });
    if (request.url !== "/busy") return answer(500, {}, "it broke");
    if (refusals.push(performance.now()) === 1) return answer(429, { "retry-after": "1" });
    answer(200, { "content-type": "text/plain" }, "at last");
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const base = `http://127.0.0.1:${server.address().port}`;
  const [run] = await runner();

  expect(await run("call", { url: `${base}/echo`, json: { a: 1 } })).toEqual({ n: 1, method: "POST", sent: '{"a":1}' });
  for (const path of ["image", "untyped"])
    expect(await run("call", { url: `${base}/${path}` })).toEqual(Buffer.from([255]));
  for (const charset of ["windows-1252", "utf8mb4"])
    expect(await run("call", { url: `${base}/text/${charset}` })).toBe("€");
  await expect(run("checked", { url: `${base}/echo` })).rejects.toThrow("does not fit its schema: n:");
  const failure = await run("call", { url: `${base.replace("//", "//ann:secret@")}/broken?key=secret` }).catch(
    (error) => error,
  );
  expect([failure.cause.message, failure.cause.status]).toEqual([
    `GET ${base}/… answered 500 Internal Server Error: it broke`,
    500,
  ]);
  await expect(run("call", { url: `${base}/cut` })).rejects.toThrow(`GET ${base}/… failed: other side closed`);
  await expect(run("call", { url: base.replace("http", "https") })).rejects.toThrow("does not answer in TLS");
  expect(await run("call", { url: `${base}/busy` })).toBe("at last");
  expect(refusals[1] - refusals[0]).toBeGreaterThan(990);
  await expect(run("call", { url: `${base}/never` })).rejects.toThrow("not over within 15 min");
  expect(await run("busy")).toBe(3);
});
