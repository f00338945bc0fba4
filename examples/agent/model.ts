// A client of the OpenAI-compatible chat API, which streams a reply as server-sent events.
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { Fatal, type Context } from "flyball";

export interface ToolCall {
  id: string;
  type: "function";
  /** `arguments` is JSON text, as the model wrote it. */
  function: { name: string; arguments: string };
}

export type Message =
  | { role: "user"; content: string }
  | { role: "assistant"; content: string | null; tool_calls?: ToolCall[] }
  | { role: "tool"; content: string; tool_call_id: string };

interface Reply {
  message: Message;
  calls: ToolCall[];
  error?: string;
}

/** A tool call comes in pieces with the same `index`. The first has the id and the name, and each adds to the arguments. */
export interface Delta {
  content?: string | null;
  tool_calls?: { index: number; id?: string; type?: "function"; function?: Partial<ToolCall["function"]> }[] | null;
}

interface Chunk {
  choices?: { delta?: Delta; finish_reason?: string | null }[];
  error?: { message: string };
}

/** This stops a model that would call tools for ever, since each reply costs money. */
const repliesPerTurnMax = 20;

/** Emits each piece of text as a "token" event. */
export async function askModel(messages: Message[], tools: object[], ctx: Context): Promise<Reply> {
  const turn = messages.slice(messages.findLastIndex(({ role }) => role === "user"));
  if (turn.filter(({ role }) => role === "assistant").length >= repliesPerTurnMax)
    throw new Fatal(`it has used tools ${repliesPerTurnMax} times in a row`);

  let content = "";
  let isComplete = false;
  const callsByIndex = new Map<number, ToolCall>();
  for await (const { choices, error } of streamChunks({ messages, tools }, ctx.signal)) {
    if (error) throw new Error(error.message);
    const { delta, finish_reason } = choices?.[0] ?? {};
    if (finish_reason) isComplete = true;
    if (delta?.content) {
      content += delta.content;
      ctx.emit("token", delta.content);
    }
    for (const { index, id = "", function: piece } of delta?.tool_calls ?? []) {
      const call = callsByIndex.get(index) ?? { id, type: "function", function: { name: "", arguments: "" } };
      call.function.name ||= piece?.name ?? "";
      call.function.arguments += piece?.arguments ?? "";
      callsByIndex.set(index, call);
    }
  }
  if (!isComplete) throw new Error("its reply broke off");
  const calls = [...callsByIndex.values()];
  // The API refuses an empty list of tool calls.
  const fields = calls.length > 0 ? { content: content || null, tool_calls: calls } : { content };
  return { message: { role: "assistant", ...fields }, calls };
}

/** Stands for a reply that never came, so that the chat can go on. */
export function failedReply(error: Error): Reply {
  return {
    message: { role: "assistant", content: "(no reply)" },
    calls: [],
    error: `The model failed: ${error.message}`,
  };
}

async function* streamChunks(request: object, signal: AbortSignal): AsyncGenerator<Chunk> {
  const { MODEL_URL = "http://127.0.0.1:4011/v1", MODEL_NAME = "stand-in", MODEL_KEY } = process.env;
  const response = await fetch(`${MODEL_URL.replace(/\/$/, "")}/chat/completions`, {
    method: "POST",
    headers: { "content-type": "application/json", ...(MODEL_KEY && { authorization: `Bearer ${MODEL_KEY}` }) },
    body: JSON.stringify({ model: MODEL_NAME, stream: true, ...request }),
    signal,
  });
  if (!response.ok) {
    const { status } = response;
    // The error is stored and shown, and a server may repeat the key in it.
    const text = await response.text();
    const message = `it answered ${status}: ${(MODEL_KEY ? text.replaceAll(MODEL_KEY, "…") : text).slice(0, 300)}`;
    throw status >= 500 || status === 408 || status === 429 ? new Error(message) : new Fatal(message);
  }
  for await (const line of createInterface({ input: Readable.from(response.body!), crlfDelay: Infinity })) {
    const data = line.startsWith("data:") && line.slice("data:".length).trim();
    if (data && data !== "[DONE]") yield JSON.parse(data) as Chunk;
  }
}
