// Stands in for a model behind the OpenAI-compatible chat API. It calls a tool for each email address and each time zone
// in the user's message, reports what the tools said, and otherwise repeats the message.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Delta, Message } from "./model.ts";

function callsFor(text: string): [name: string, args: object][] {
  const words = text.split(/\s+/).map((word) => word.replace(/[.,?!]$/, ""));
  return words.flatMap((word): [string, object][] => {
    if (word.includes("@")) return [["send_email", { to: word, text }]];
    return /^[A-Z]\w+\/\w+$/.test(word) ? [["get_time", { timeZone: word }]] : [];
  });
}

function replyTo(messages: Message[]): Delta[] {
  const say = (text: string): Delta[] => text.split(/(?= )/).map((content) => ({ content }));
  const results = messages.slice(messages.findLastIndex(({ role }) => role !== "tool") + 1);
  if (results.length > 0) return say(`The tools say: ${results.map(({ content }) => content).join(" ")}`);
  const text = messages.at(-1)!.content!;
  const calls = callsFor(text).flatMap(([name, args], index): Delta[] => [
    { tool_calls: [{ index, id: `call_${index}`, type: "function", function: { name, arguments: "" } }] },
    ...JSON.stringify(args)
      .match(/.{1,24}/gsu)!
      .map((piece) => ({ tool_calls: [{ index, function: { arguments: piece } }] })),
  ]);
  return calls.length > 0 ? [...say("Let me see to that."), ...calls] : say(`You said: ${text}`);
}

const server = createServer(async (request, response) => {
  const deltas = await json(request)
    .then((body) => replyTo((body as { messages: Message[] }).messages))
    .catch(() => undefined);
  if (request.url !== "/v1/chat/completions" || !deltas) return response.writeHead(400).end();
  const send = (delta: object, finish_reason: string | null = null): void => {
    const chunk = { object: "chat.completion.chunk", choices: [{ index: 0, delta, finish_reason }] };
    response.write(`data: ${JSON.stringify(chunk)}\n\n`);
  };
  response.writeHead(200, { "content-type": "text/event-stream" });
  send({ role: "assistant", content: "" });
  for (const delta of deltas) {
    send(delta);
    await sleep(Number(process.env.PAUSE_MS ?? 150));
  }
  send({}, deltas.at(-1)!.tool_calls ? "tool_calls" : "stop");
  response.end("data: [DONE]\n\n");
}).listen(Number(process.env.PORT ?? 4011), "127.0.0.1", () =>
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`),
);
