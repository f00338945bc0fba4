import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openBus } from "../../dist/streams/transport/nats/bus.js";
import { describeWith, slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { freePort, startNats } from "../support/servers.ts";
import { until } from "../support/until.ts";
import { endless, follow, range, runningSums } from "./support.ts";

describeWith({ "nats-server": "nats-server" }, "a stream across nodes", () => {
  test("a node starts while the NATS server is down, and connects when it answers", slow, async () => {
    const nats = await startNats();
    onTestFinished(nats.remove);
    await nats.remove();
    const user = project(`export default workflow("same", (flow, input) => input);`);
    const node = await user.node(["flow.ts", "--slots", "1", "--nats", nats.url]);
    await node.says("streams use only their own nodes until it answers");
    await nats.up();
    await node.says("answers now");
  });

  test("goes on from its last commit when the NATS server or a node is lost", slow, async () => {
    const nats = await startNats(["--user", "me", "--pass", "s3cret"]);
    onTestFinished(nats.remove);
    const url = nats.url.replace("//", "//me:s3cret@");
    const user = project(`export default workflow("wide", (flow, input) => {
      const work = flow.task("work", { input }, ({ input }) => {
        spin(100);
        return { n: input, node: process.ppid, load: Buffer.alloc(input % 10 === 0 ? 1_500_000 : 1, input) };
      });
      const sum = flow.scan("sum", { work }, 0, (sum, { work }) => ({ state: sum + work.load.at(-1) + (work.n & ~255), output: sum + work.n }));
      return { sum, node: work.get("node") };
    });`);
    const [engine, node] = await Promise.all([
      user.open({ slots: 1, nats: url }),
      user.node(["flow.ts", "--slots", "2", "--nats", url]),
    ]);
    const { stream, results, end } = follow(engine.stream("wide", endless(), { throughput: "15/s" }));
    const resultsFrom = async (pid, count) => {
      const from = results.length;
      await until(
        `results from ${pid}`,
        () => results.slice(from).filter(({ output }) => output.node === pid).length >= count,
      );
    };
    await resultsFrom(node.pid, 12);
    await nats.remove();
    await resultsFrom(process.pid, 5);
    await nats.up();
    await resultsFrom(node.pid, 5);
    await node.kill();
    await until("it to say what it lacks", () => stream.status().unmet?.includes("processors would meet it"));
    await resultsFrom(process.pid, 3);
    await end();
    expect(results.map(({ item }) => item)).toEqual(range(results.length));
    expect(results.map(({ output }) => output.sum)).toEqual(runningSums(results.length));
    expect(node.stderr).not.toContain("s3cret");
  });

  test("a node that may not use its subjects says so, once", async () => {
    const user = project("");
    const permissions = { publish: { deny: ["flyball.>"] }, subscribe: { deny: ["flyball.>"] } };
    user.write(
      "nats.conf",
      `authorization ${JSON.stringify({ users: [{ user: "me", password: "pw", permissions }] })}`,
    );
    const nats = await startNats(["--config", join(user.dir, "nats.conf")]);
    onTestFinished(nats.remove);
    const notices = [];
    const bus = await openBus(nats.url.replace("//", "//me:pw@"), (text) => notices.push(text));
    onTestFinished(() => bus.close());
    for (const address of ["one", "another"]) bus.openLink(address).send("hello");
    await until("the refusals", () => notices.length >= 2);
    expect(notices).toEqual([
      expect.stringContaining('Violation for Subscription to "flyball.>"'),
      expect.stringContaining('Violation for Publish to "flyball.>"'),
    ]);
  });
});

describeWith({ "nats-server": "nats-server", openssl: "openssl" }, "a NATS server that is dialled by address", () => {
  test.each([
    ["IP:127.0.0.1", "connected"],
    ["DNS:localhost", "127.0.0.1 is not in the cert's list"],
  ])("with a certificate for %s: %s", async (name, outcome) => {
    const { dir } = project("");
    const [cert, key] = [join(dir, "cert.pem"), join(dir, "key.pem")];
    const request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=nats".split(" ");
    execFileSync("openssl", [...request, "-addext", `subjectAltName=${name}`, "-out", cert, "-keyout", key], {
      stdio: "ignore",
    });
    const nats = await startNats(["--tls", "--tlscert", cert, "--tlskey", key]);
    onTestFinished(nats.remove);
    // Node reads its extra authorities only when it starts.
    const program = `import { openBus } from "${new URL("../../dist/streams/transport/nats/bus.js", import.meta.url)}";
      console.log(await openBus(process.argv[1], () => {}).then((bus) => bus.close()).then(() => "connected", String));`;
    const args = ["--input-type=module", "-e", program, nats.url.replace("nats:", "tls:")];
    const env = { ...process.env, NODE_EXTRA_CA_CERTS: cert };
    expect(String(execFileSync(process.execPath, args, { env }))).toContain(outcome);
  });
});

test("a NATS server that is not there is named, and its password is not", async () => {
  const port = await freePort();
  const messages = [`nats://me:s3cret@127.0.0.1:${port}`, "http://me:s3cret@127.0.0.1"].map((url) =>
    openBus(url, () => {}).catch(({ message }) => message),
  );
  expect(await Promise.all(messages)).toEqual([
    expect.stringContaining(`NATS server at 127.0.0.1:${port}`),
    expect.stringContaining("must be a URL"),
  ]);
  expect((await Promise.all(messages)).join()).not.toContain("s3cret");
});
