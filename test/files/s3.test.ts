// Files in a real S3 server.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { FileStore } from "../../src/files/file-store.ts";
import { Bucket } from "../../src/files/s3/bucket.ts";
import { readSettings } from "../../src/files/s3/settings.ts";
import { startMinio, type Minio } from "../support/minio.ts";
import { describeWith, minio, postgres, postgresStore, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";

let server: Minio;

function useEnv(env) {
  for (const [name, value] of Object.entries({ ...server.env, ...env })) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** Two machines with one prefix. */
function machines(env = {}) {
  useEnv(env);
  const [p, filesUrl] = [project(), `s3://files/a b+ü/${randomBytes(4).toString("hex")}`];
  const [a, b] = ["a", "b"].map((name) => new FileStore({ filesDir: p.path(name), filesUrl }));
  const store = async (name, content?) => {
    const source = content === undefined ? p.path(name) : p.write(name, content);
    return (await a.storeOutputs([{ source, mayMove: false }])).get(source);
  };
  return { p, a, b, store, keyOf: (file) => encodeURI(a.locate(file).slice("s3://files/".length)).replace("+", "%2B") };
}

/** Passes requests on to the server, unless `fault` names a way to fail. Returns its address. */
async function unreliable(fault: (line: string) => "busy" | "denied" | "cut" | false) {
  const proxy = createServer((incoming, answer) => {
    const { method, url: path, headers } = incoming;
    const how = fault(`${method} ${path}`);
    if (how === "busy" || how === "denied")
      return void incoming.resume().on("end", () => answer.writeHead(how === "busy" ? 503 : 403).end());
    const outgoing = request({ host: "127.0.0.1", port: server.port, method, path, headers }, (response) => {
      answer.writeHead(response.statusCode, response.headers);
      if (how === "cut")
        response.once("data", (chunk) => answer.write(chunk, () => (answer.destroy(), response.destroy())));
      else response.pipe(answer);
    });
    incoming.pipe(outgoing).on("error", () => answer.destroy());
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  onTestFinished(() => void proxy.close().closeAllConnections());
  return `http://127.0.0.1:${proxy.address().port}`;
}

async function all(iterable) {
  const list = [];
  for await (const one of iterable) list.push(one);
  return list;
}

function suite() {
  beforeAll(async () => void (server = await startMinio()));
  afterAll(() => server.remove());

  it("carries a file in parts through refusals and a broken download", async () => {
    const faults = new Map([
      [/partNumber=2/, "busy"],
      [/^POST.*uploadId/, "busy"],
      [/^GET.*sets\/out/, "cut"],
    ]);
    const fault = (line) => {
      const [pattern, how = false] = [...faults].find(([pattern]) => pattern.test(line)) ?? [];
      return faults.delete(pattern) && how;
    };
    const { b, store, keyOf } = machines({ AWS_ENDPOINT_URL_S3: await unreliable(fault) });
    const bytes = randomBytes(34 * 2 ** 20);
    const file = await store("big", bytes);
    expect((await server.fetch(keyOf(file), { method: "HEAD" })).headers.get("etag")).toMatch(/-3"$/);
    expect(fs.readFileSync((await b.fetch(file)).path).equals(bytes)).toBe(true);
    expect([faults.size, await b.isWhole(file)]).toEqual([0, true]);
  });

  it("gives up an upload that is refused, and leaves no parts", async () => {
    const { store } = machines({
      AWS_ENDPOINT_URL_S3: await unreliable((line) => /partNumber=2/.test(line) && "denied"),
    });
    await expect(store("big", Buffer.alloc(17 * 2 ** 20))).rejects.toThrow(
      'cannot store the file "big": S3 answered 403',
    );
    expect(await (await server.fetch("?uploads")).text()).not.toContain("<Upload>");
  });

  it("carries folders, and notices objects that were changed or deleted", async () => {
    const { p, a, b, store, keyOf } = machines();
    fs.chmodSync(p.write("d/sub/run ?#", "x"), 0o755);
    p.write("d/empty", "");
    fs.symlinkSync("sub", p.path("d/link"));
    const [folder, plain] = [await store("d"), await store("plain", "abc")];
    expect(await b.hash((await b.fetch(folder)).path)).toEqual(await a.hash(p.path("d")));
    await server.fetch(keyOf(plain), { method: "PUT", body: "abd" });
    await expect(b.fetch(plain)).rejects.toThrow('the stored file "plain" is missing or damaged');
    expect([await a.isWhole(folder), await a.isWhole(plain)]).toEqual([true, false]);
    await a.delete(folder.set, Date.now() - 60_000);
    expect((await all(a.list())).map(({ set }) => set)).toEqual([folder.set, plain.set].sort());
    await a.delete(folder.set);
    expect([await b.isWhole(folder), (await all(b.list())).length]).toEqual([false, 1]);
  });

  it("lists page by page", async () => {
    useEnv({});
    const bucket = new Bucket(readSettings("s3://files"));
    const keys = [..."abcdefg"].map((name) => `paged/${name} &+<`);
    for (const key of keys) await bucket.putText(key, "");
    expect((await all(bucket.list("paged/", 2))).map(({ key }) => key)).toEqual(keys);
  });

  it("bounds the local copies, but keeps one that is in use", async () => {
    const { p, b, store } = machines({ FLYBALL_FILES_CACHE: "1MB" });
    const held = await b.fetch(await store("held", randomBytes(200_000)));
    for (let count = 0; count < 12; count++) (await b.fetch(await store("next", randomBytes(200_000)))).release();
    for (const machine of ["a", "b"]) expect(fs.readdirSync(p.path(`${machine}/copies`)).length).toBeLessThanOrEqual(5);
    expect(fs.existsSync(held.path)).toBe(true);
  });

  it("stops at the start for a wrong bucket or key, and takes a profile", async () => {
    const p = project(`export default workflow("w", (flow) => flow.task("t", {}, () => 1));`);
    const run = (bucket, env) =>
      p.cli(["run", "flow.ts", "--files", `s3://${bucket}`], { env: { ...server.env, ...env } });
    expect((await run("nothing")).stderr).toContain('the bucket "nothing" does not exist');
    const { stderr } = await run("files", { AWS_SECRET_ACCESS_KEY: "wrong-secret" });
    expect(stderr).toContain("403 SignatureDoesNotMatch; check the credentials");
    expect(stderr).not.toMatch(/wrong-secret|test-key-id/);
    const profiles = `[default]\naws_access_key_id = no\n[lab]\naws_access_key_id = test-key-id\naws_secret_access_key=test-secret-key\n`;
    const env = { AWS_ACCESS_KEY_ID: "", AWS_PROFILE: "lab", AWS_SHARED_CREDENTIALS_FILE: p.write("keys", profiles) };
    expect((await run("files", env)).stdout).toBe("1\n");
  });

  it("runs a cached task again whose object is missing, and needs no local folder for an uploaded file", async () => {
    const p = project(`import { file } from "flyball"; export default workflow("w", (flow) => {
      const input = flow.task("input", {}, () => file("in"));
      const copy = ({ input }, ctx) => (note("copy"), fs.copyFileSync(input.path, ctx.dir + "/out"), file(ctx.dir + "/out"));
      return flow.task("read", { copy: flow.task("copy", { input }, copy, { cache: true }) }, ({ copy }) => fs.readFileSync(copy.path, "utf8"));
    });`);
    useEnv({});
    p.write("in", "abc");
    const bucket = new Bucket(readSettings("s3://files/missing"));
    const runsAfterRun = async () => {
      expect(await p.json(["run", "flow.ts", "--files", "s3://files/missing"])).toBe("abc");
      fs.rmSync(p.path(".flyball/store.db-files"), { recursive: true });
      return p.journal().length;
    };
    expect([await runsAfterRun(), await runsAfterRun()]).toEqual([1, 1]);
    for await (const { key } of bucket.list("missing/sets/out-")) await bucket.delete(key);
    expect(await runsAfterRun()).toBe(2);
  });

  it("serves two nodes that share only PostgreSQL and S3", async () => {
    const source = `import { file } from "flyball";
      export default workflow("w", (flow, input) => {
        const script = 'tr a-z A-Z < "$0" > out.txt; wc -c < out.txt > out.txt.idx';
        const made = flow.task("make", { input }, command(({ input }) => ({ argv: ["sh", "-c", script, input] }), { outputs: { out: "out.txt", index: "*.idx" } }), { on: "a" });
        return flow.task("use", { out: made.get("out") }, command(({ out }) => ({ argv: ["cat", out, out + ".idx"] }), { outputs: { all: { stdout: "all" } } }), { on: "b", publish: "results" });
      });`;
    useEnv({});
    const [store, files] = [postgresStore(), "s3://files/cluster"];
    const [a, b, caller] = [1, 2, 3].map(() => project(source, { store }));
    await Promise.all([a, b].map((p) => p.node(["flow.ts", "--files", files, "--label", p === a ? "a" : "b"])));
    caller.write("in", "abc");
    const script = `import { connect, file } from "flyball"; import { readFileSync } from "node:fs";
      const engine = await connect({ files: "${files}" });
      console.log(readFileSync((await (await engine.start("w", file("in"), { id: "r" })).result()).all.path, "utf8"));
      await engine.close();`;
    expect(await caller.cli([], { script: caller.write("main.mjs", script) })).toMatchObject({
      stdout: "ABC3\n\n",
      stderr: "",
    });
    expect(fs.readFileSync(join(b.dir, "results/all"), "utf8")).toBe("ABC3\n");
    expect((await caller.json(["show", "r", "--files", files])).output.all.path).toMatch(
      /^s3:\/\/files\/cluster\/sets\//,
    );
  });
}

describeWith({ ...minio, ...postgres }, "S3", suite, slow);
