// A chat agent. One run holds the whole chat: each turn takes a message, and then lets the model use tools until it answers.
import { workflow } from "flyball";
import { z } from "zod";
import { askModel, failedReply, type Message } from "./model.ts";
import { isRisky, toolSpecs, useTool } from "./tools.ts";

export const messages = { say: z.string().min(1).max(20_000), verdict: z.boolean() };

export default workflow("agent", { messages }, (flow) =>
  flow.loop("turns", [] as Message[], (flow, history) => {
    const asked = flow.task("hear", { history, text: flow.receive("say") }, ({ history, text }, ctx): Message[] => {
      ctx.emit("user", text);
      return [...history, { role: "user", content: text }];
    });
    return flow.loop(
      "steps",
      asked,
      (flow, chat) => {
        const reply = flow.task("think", { chat }, ({ chat }, ctx) => askModel(chat, toolSpecs, ctx), {
          effect: "none",
          retries: 3,
          timeout: "5m",
          fallback: failedReply,
        });
        const results = flow.each("tools", reply.get("calls"), (flow, call) => {
          // A model may use a call's id twice, so a verdict has a key of ours. A late one then approves no other call.
          const request = flow.task("announce", { call }, ({ call }, ctx) => {
            const request = { ...call.function, key: ctx.idempotencyKey, isRisky: isRisky(call) };
            ctx.emit("tool", request);
            return request;
          });
          const isAllowed = flow.branch("approval", request.get("isRisky"), {
            true: (flow) => flow.receive("verdict", { key: request.get("key"), timeout: "10m", fallback: () => false }),
            false: () => true,
          });
          return flow.task("use", { call, request, isAllowed }, async ({ call, request, isAllowed }, ctx) => {
            const content = isAllowed ? await useTool(call, ctx) : "The user did not approve this.";
            ctx.emit("result", { key: request.key, content });
            return { role: "tool" as const, tool_call_id: call.id, content };
          });
        });
        return flow.task("record", { chat, reply, results }, ({ chat, reply, results }, ctx) => {
          if (reply.error) ctx.emit("error", reply.error);
          return [...chat, reply.message, ...results];
        });
      },
      { until: (chat) => chat.at(-1)!.role === "assistant" },
    );
  }),
);
