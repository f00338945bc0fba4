import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { testRun } from "flyball/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import agent from "../../examples/agent/agent.ts";
import { slow } from "../support/needs.ts";
import { project } from "../support/project.ts";
import { until } from "../support/until.ts";
import { describeInBrowser, expectAccessible, shows } from "../ui/page.ts";
import { example, serve, startStallingProxy } from "./support.ts";

/** The model's first reply stops halfway. */
async function startAgent() {
  const p = project();
  const [standIn, app] = await Promise.all([
    serve("agent/stand-in-model.ts", p.dir, { PAUSE_MS: "0" }),
    serve("agent/app.ts", p.dir),
  ]);
  const model = await startStallingProxy(standIn, "/chat/completions");
  const env = { MODEL_URL: `${model.url}/v1`, MODEL_NAME: "small", MODEL_KEY: "secret" };
  const startNode = () => p.node([example("agent/agent.ts"), "--slots", "1"], { env });
  const outbox = () =>
    readdirSync(p.path("outbox")).map((name) => JSON.parse(readFileSync(p.path(`outbox/${name}`), "utf8")));
  return { app, model, startNode, outbox, node: await startNode() };
}

/** Gives a list that grows as the events come. */
async function follow(url: string, headers = {}) {
  const events = [];
  const input = Readable.fromWeb((await fetch(url, { headers })).body);
  createInterface({ input })
    .on("line", (line) => line.startsWith("data:") && events.push(JSON.parse(line.slice(5))))
    .on("error", () => {});
  onTestFinished(() => void input.destroy());
  return events;
}

test(
  "the agent streams, uses tools in parallel, waits for approval and takes more messages, through a kill",
  slow,
  async () => {
    const { app, model, node, startNode, outbox } = await startAgent();
    const chat = `${app}/chats/1`;
    const post = async (action, body, headers = {}) =>
      (await fetch(`${chat}/${action}`, { method: "POST", body: JSON.stringify(body), headers })).status;
    await fetch(chat, { method: "PUT" });
    const events = await follow(`${chat}/events`);
    const valuesOf = (name) => events.filter((event) => event.name === name).map(({ value }) => value);
    const textOf = (task, attempt = 1) =>
      events.flatMap((event) => (event.task === task && event.attempt === attempt && event.value) || []).join("");
    expect(await post("say", { text: "", id: "empty" })).toBe(400);
    expect(await post("say", { text: "hi", id: "other" }, { origin: "http://other.example" })).toBe(403);

    const text = "Tell team@example.com the time in Asia/Tokyo";
    await post("say", { text, id: "a" });
    await until("some tokens", () => valuesOf("token").length > 0);
    await node.kill();
    await post("say", { text, id: "a" });
    await post("say", { text: "Thanks", id: "b" });
    await startNode();

    // The second tool ends while the first waits for its approval.
    await until("the time", () => valuesOf("result").length > 0 && valuesOf("tool").length === 2);
    const think = "turns[0]/steps[0]/think";
    expect(events.filter(({ retracted }) => retracted)).toMatchObject([{ task: think, attempt: 1 }]);
    expect(textOf(think, 2)).toBe("Let me see to that.");
    expect(valuesOf("result")).toMatchObject([{ content: expect.stringContaining("GMT+9") }]);
    expect(outbox).toThrow("ENOENT");
    await post("verdict", { key: valuesOf("tool").find(({ isRisky }) => isRisky).key, isAllowed: true });

    await until("the second turn", () => textOf("turns[1]/steps[0]/think") === "You said: Thanks");
    expect(textOf("turns[0]/steps[1]/think")).toMatch(/^The tools say: Sent to team@example.com. .*GMT\+9$/);
    expect([valuesOf("user"), outbox()]).toEqual([[text, "Thanks"], [{ to: "team@example.com", text }]]);
    expect(model.requests).toHaveLength(4);
    const { headers, body } = model.requests.at(-1);
    expect(headers.authorization).toBe("Bearer secret");
    expect(JSON.parse(body)).toMatchObject({
      model: "small",
      stream: true,
      tools: ["get_time", "send_email"].map((name) => ({
        type: "function",
        function: { name, parameters: { type: "object" } },
      })),
      messages: [
        { role: "user", content: text },
        {
          role: "assistant",
          tool_calls: [{ id: "call_0" }, { id: "call_1", function: { arguments: '{"timeZone":"Asia/Tokyo"}' } }],
        },
        { role: "tool", tool_call_id: "call_0" },
        { role: "tool", tool_call_id: "call_1" },
        { role: "assistant" },
        { role: "user", content: "Thanks" },
      ],
    });

    const resumed = await follow(`${chat}/events`, { "last-event-id": String(events.length - 2) });
    await until("the last events", () => resumed.length === 2);
    expect(resumed).toEqual(events.slice(-2));
  },
);

test("an approval expires after ten minutes, a bad call is reported to the model, and a chat outlasts its model", async () => {
  const calls = [
    ["send_email", "{}"],
    ["get_time", "{"],
    ["constructor", "{}"],
  ].map(([name, args]) => ({
    id: "same",
    type: "function",
    function: { name, arguments: args },
  }));
  const tasks = {
    "turns[0]/steps[0]/think": () => ({ message: { role: "assistant", content: null, tool_calls: calls }, calls }),
    think: () => Promise.reject(new Error("down")),
  };
  const seen = [];
  const observe = ({ atMs, emitted }) =>
    emitted &&
    emitted.name !== "tool" &&
    seen.push(`${Math.floor(atMs / 60_000)} ${emitted.value.content ?? emitted.value}`);
  const messages = { say: ["one", "two"] };
  await expect(testRun(agent, undefined, { tasks, messages, observe, cancelAt: "1h" })).rejects.toThrow("cancelled");
  expect(seen.toSpliced(1, 2, seen.slice(1, 3).sort())).toEqual([
    "0 one",
    [expect.stringMatching(/^0 Error: .*JSON/), "0 Error: there is no such tool."],
    "10 The user did not approve this.",
    "10 The model failed: down",
    "10 two",
    "10 The model failed: down",
  ]);
});

test("a reply that breaks off is asked for again, and a refused key is neither tried again nor shown", async () => {
  const chunk = (content, finish_reason) =>
    `data:${JSON.stringify({ choices: [{ delta: { content }, finish_reason }] })}\r\n\r\n`;
  const answers = [
    (response) => response.end(chunk("half")),
    (response) => response.write(chunk("cut"), () => response.socket.end()),
    (response) => response.end(`: comment\n\n${chunk("whole", "stop")}data: {"choices":[]}\n\ndata: [DONE]\n\n`),
    (response) => response.writeHead(401).end("bad key secret"),
  ];
  const server = createServer((request, response) => request.resume().on("end", () => answers.shift()(response)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  vi.stubEnv("MODEL_URL", `http://127.0.0.1:${server.address().port}/`);
  vi.stubEnv("MODEL_KEY", "secret");
  onTestFinished(() => {
    vi.unstubAllEnvs();
    server.close().closeAllConnections();
  });
  const seen = [];
  const observe = ({ emitted }) => emitted && seen.push(emitted.value ?? "retracted");
  const messages = { say: ["one", "two"] };
  await expect(testRun(agent, undefined, { messages, observe, cancelAt: "1h" })).rejects.toThrow("cancelled");
  expect(seen.join(", ")).toBe(
    "one, half, retracted, cut, retracted, whole, two, The model failed: it answered 401: bad key …",
  );
});

describeInBrowser("the agent's page", (open) => {
  test("drops a retracted reply, shows a model's HTML as text, and passes verdicts on", slow, async () => {
    const { app, node, startNode, outbox } = await startAgent();
    const page = await open(app);
    const say = async (text) => {
      await page.getByLabel("Message").fill(text);
      await page.keyboard.press("Enter");
    };
    const html = `<img src=x onerror="throw 1"> is <b>only text</b>`;
    await say(html);
    await shows(page, ".assistant", "You said:");
    await node.kill();
    await startNode();
    await shows(page, ".assistant", html);
    expect(await page.locator("#chat > div").allTextContents()).toEqual([html, `You said: ${html}`]);

    await say("Tell <i>@example.com and team@example.com the time in Asia/Tokyo");
    await shows(page, ".tool", "GMT+9");
    const toolFor = (to) => page.locator(".tool", { hasText: `"to":"${to}"` });
    await toolFor("<i>@example.com").getByText("Refuse").click();
    await shows(page, ".tool", "did not approve");
    await expectAccessible(page);
    await toolFor("team@example.com").getByText("Approve").click();
    await shows(page, ".assistant", /The tools say.*GMT\+9/);
    expect(outbox()).toMatchObject([{ to: "team@example.com" }]);
    expect(await page.locator("#chat :is(img, b, i)").count()).toBe(0);

    const before = await page.locator("#chat").innerText();
    await page.reload();
    await shows(page, ".assistant", /The tools say.*GMT\+9/);
    expect(await page.locator("#chat").innerText()).toBe(before);
  });
});
