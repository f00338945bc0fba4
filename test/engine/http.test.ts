import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { runHttp } from "../../src/worker/actions/http.ts";
import { hasUnknownOutcome } from "../../src/worker/unknown-outcome.ts";
import { toFailure } from "../../src/values/failure.ts";

const url = "https://service.invalid/";

/** What would be stored of a request that fetch fails with this cause. */
async function failure(spec, message = "it was sent") {
  const fetch = vi
    .spyOn(globalThis, "fetch")
    .mockRejectedValue(new TypeError("fetch failed", { cause: new Error(message) }));
  onTestFinished(() => fetch.mockRestore());
  return JSON.stringify(await runHttp(spec, undefined, new AbortController().signal).catch(toFailure));
}

test.each([
  [{ url: "/path?key=secret" }, "must be a whole URL"],
  [{ url: "service.invalid:3000/secret" }, "must be a whole URL"],
  [{ url, headers: { authorization: "secret\nline" } }, "a header is not valid"],
  [{ url, body: { key: "secret" } }, "give an object or a list as json"],
  [{ url, headers: { Host: "secret" } }, "would drop the Host header"],
  [{ url, body: "secret", json: 1 }, "not both"],
  [{ url: "https://ann:secret%@service.invalid/" }, "it was sent"],
])("a request's error names the cause and no secret: %j", async (spec, cause) => {
  const stored = await failure(spec);
  expect(stored).toContain(cause);
  expect(stored).not.toContain("secret");
});

test("a port that fetch refuses and a proxy that it may ignore are explained", async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("https_proxy", "").stubEnv("HTTPS_PROXY", "").stubEnv("NODE_USE_ENV_PROXY", "");
  expect(await failure({ url }, "bad port")).toContain("fetch refuses this port");
  expect(await failure({ url })).not.toContain("PROXY");
  vi.stubEnv("HTTPS_PROXY", "http://proxy.invalid");
  expect(await failure({ url })).toContain("HTTPS_PROXY is set, which counts only with NODE_USE_ENV_PROXY=1");
});

async function serve(handler?) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  return { server, base: `http://127.0.0.1:${server.address().port}` };
}

test("a POST follows a redirect with its body, or with a GET after a write that was made, or not at all", async () => {
  const handler = async (request, response) => {
    const { searchParams } = new URL(request.url, url);
    const said = `${request.method} ${await text(request)} ${request.headers.authorization}`;
    if (!searchParams.has("to")) return response.end(said);
    response.writeHead(searchParams.get("status"), { location: searchParams.get("to") }).end();
  };
  const [{ base }, other] = [await serve(handler), await serve(handler)];
  const post = (status, to) => {
    const spec = {
      url: `${base}/a?status=${status}&to=${to}`,
      body: Buffer.from("b"),
      headers: { authorization: "k" },
    };
    return runHttp(spec, undefined, new AbortController().signal);
  };
  expect(await post(307, "/a/")).toBe("POST b k");
  expect(await post(308, other.base)).toBe("POST b undefined");
  for (const [status, to] of [
    [303, "/a/"],
    [302, "/done"],
    [302, "/a?sent"],
  ])
    expect(await post(status, to)).toBe("GET  k");
  await expect(post(301, "/new")).rejects.toThrow(`it has moved to another path at ${base} (301)`);
  await expect(post(301, "/a/")).rejects.toThrow(`it has moved to the same path with a closing slash at ${base}`);
  await expect(post(302, `${other.base}/a/`)).rejects.toThrow("a POST is not sent again");
  await expect(post(307, "")).rejects.toThrow("its redirects cannot be followed");
});

test("a process's first request fails when the server closes the connection at once", async () => {
  const { server, base } = await serve();
  server.on("connection", (socket) => socket.end());
  const program = `import { runHttp } from "./dist/worker/actions/http.js";
    await runHttp({ url: "${base}" }, undefined, new AbortController().signal).catch(({ name }) => console.log(name));`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", program]);
  expect(stdout).toBe("HttpError\n");
});

/** The value or the error of a request. */
function request(spec, { schema, form } = {}) {
  return runHttp(spec, schema, new AbortController().signal, form).catch((error) => error);
}

/** A server that gives whatever answer it is told to give next. */
async function answering() {
  let next;
  const { base } = await serve((_, response) => response.writeHead(next.status ?? 200, next.headers).end(next.body));
  return (answer, options?) => ((next = answer), request({ url: base }, options));
}

test("an answer is decoded exactly in its charset, or the task fails and names the option for bytes", async () => {
  const answer = await answering();
  const typed = (type, body, options?) => answer({ headers: { "content-type": type }, body }, options);
  const latin = Buffer.from('"M\xfcller"', "latin1");
  expect(await typed("application/json", '{"id":1234567890123456789}')).toEqual({ id: 1234567890123456789n });
  expect(await typed("application/json; charset=ISO-8859-1", latin)).toBe("Müller");
  expect(await typed("application/json; charset=utf-16le", Buffer.from('\ufeff"é"', "utf16le"))).toBe("é");
  expect(await typed("text/plain; charset=utf-16", Buffer.from("\ufeffcafé", "utf16le").swap16())).toBe("café");
  expect(await typed("text/plain; charset=windows-1252", Buffer.of(0x80))).toBe("€");
  expect(await typed("text/plain; charset=utf8mb4", "€")).toBe("€");
  expect(await typed("image/png;charset=UTF-8", Buffer.of(255))).toEqual(Buffer.of(255));
  expect(await answer({ body: Buffer.of(255) })).toEqual(Buffer.of(255));
  expect(await typed('text/csv; charset="Shift_JIS"', Buffer.from([0x82, 0xa0]))).toBe("あ");
  for (const [type, body] of [
    ["text/plain", latin],
    ["application/json", latin],
    ["text/plain; charset=shift_jis", Buffer.from([0x82])],
  ]) {
    const error = await typed(type, body);
    expect(error.message).toMatch(/is not valid (UTF-8|SHIFT_JIS) text; to get its bytes, use response: "bytes"$/);
    expect(hasUnknownOutcome(error)).toBe(true);
    expect(await typed(type, body, { form: "bytes" })).toEqual(body);
  }
});

test("a compressed answer is whole, or the task fails", async () => {
  const answer = await answering();
  const plain = Array.from({ length: 500 }, (_, n) => n).join();
  const encoded = (encoding, body, status?) => answer({ status, headers: { "Content-Encoding": encoding }, body });
  for (const [encoding, body] of [
    ["gzip", gzipSync(plain)],
    ["deflate", deflateSync(plain)],
    ["deflate", deflateRawSync(plain)],
    ["br", brotliCompressSync(plain)],
    ["deflate, GZIP", gzipSync(deflateSync(plain))],
  ]) {
    expect(await encoded(encoding, body)).toBe(plain);
    for (const length of [body.length >> 1, body.length - 1])
      expect((await encoded(encoding, body.subarray(0, length))).message).toContain("is cut short or damaged");
  }
  expect(await encoded("gzip", "", 204)).toBe("");
  expect((await encoded("gzip", gzipSync("no such page"), 404)).message).toMatch(/404 Not Found: no such page$/);
  const bomb = Buffer.concat(Array(65).fill(gzipSync(Buffer.alloc(2 ** 20))));
  expect((await encoded("gzip", bomb)).message).toContain("is larger than 64 MiB");
});

/** Redirects to `to` with `status`, if the query has them, or else answers with `status`, or breaks the connection. */
function scripted(request, response) {
  const { searchParams } = new URL(request.url, url);
  const [status, to] = [searchParams.get("status") ?? 200, searchParams.get("to")];
  if (status === "break") return request.socket.destroy();
  const said = `${request.method} ${request.headers["x-api-key"]} ${request.headers["content-type"]}`;
  response.writeHead(status, to ? { location: to } : {}).end(said);
}

const query = (status, to = "") => `/?${new URLSearchParams({ status, to })}`;

test("the caller's headers follow a redirect only within the origin, with any method", async () => {
  const [{ base }, other] = [await serve(scripted), await serve(scripted)];
  const send = (method, status, to) =>
    request({
      url: base + query(status, to),
      method,
      headers: { "X-Api-Key": "k" },
      json: method === "GET" ? undefined : 1,
    });
  expect(await send("GET", 302, "/here")).toBe("GET k undefined");
  expect(await send("GET", 301, other.base)).toBe("GET undefined undefined");
  expect(await send("GET", 302, other.base + query(302, base))).toBe("GET undefined undefined");
  expect(await send("PUT", 302, other.base)).toBe("PUT undefined application/json");
  expect(await send("DELETE", 303, other.base)).toBe("GET undefined undefined");
  expect((await send("GET", 302, other.base + query(401))).message).toContain(
    `GET ${base} (redirected to ${other.base}, without its headers) answered 401`,
  );
});

test("a failure's outcome is unknown exactly when the server may have acted", async () => {
  const [{ base }, closed] = [await serve(scripted), await serve()];
  await once(closed.server.close(), "close");
  const post = (url, options?) => request({ url, json: 1 }, options);
  const unknown = [query("break"), query(502), query(504), query(303, query(404)), query(302, `${closed.base}/done`)];
  for (const path of unknown) expect(hasUnknownOutcome(await post(base + path)), path).toBe(true);
  expect(hasUnknownOutcome(await post(base, { schema: z.number() }))).toBe(true);
  const late = await post(base + query(303, query(429)));
  expect([late.name, hasUnknownOutcome(late)]).toEqual(["HttpError", true]);

  const known = [query(400), query(429), query(503), query(301, "/new"), query(307, closed.base)];
  for (const url of [...known.map((path) => base + path), closed.base, base.replace("http", "https"), "no URL"]) {
    const error = await post(url);
    expect([error instanceof Error, hasUnknownOutcome(error)], url).toEqual([true, false]);
  }
});

test("no failure stores a token from the path, even if the server repeats it", async () => {
  const token = "plainlowercase";
  const { base } = await serve((request, response) => {
    const json = { "content-type": "application/json" };
    const kind = request.url.split("/")[1];
    if (kind === "echo") response.writeHead(404, `no ${token}`).end(`${"-".repeat(485)} ${request.url}`);
    else if (kind === "moved") response.writeHead(301, { location: `/new/${token}` }).end();
    else if (kind === "on") response.writeHead(307, { location: `/echo/${token}` }).end();
    else response.writeHead(200, json).end(kind === "bad" ? token : JSON.stringify({ [token]: 1 }));
  });
  for (const kind of ["echo", "moved", "on", "bad", "schema"]) {
    const spec = { url: kind === "on" ? `${base}/on` : `${base}/${kind}/${token}`, json: 1 };
    const stored = JSON.stringify(toFailure(await request(spec, { schema: z.strictObject({}) })));
    expect(stored).toContain(`POST ${base}/…`);
    expect(stored).not.toContain(token.slice(0, 5));
  }
});

test("a response that is cut off, and https to a server that speaks plain http, are explained", async () => {
  const { base } = await serve((request, response) =>
    response.writeHead(200).write("half", () => request.socket.end()),
  );
  expect((await request({ url: `${base}/cut` })).message).toBe(`GET ${base}/… failed: other side closed`);
  expect((await request({ url: base.replace("http", "https") })).message).toContain("does not answer in TLS");
});
