// The agent's tools. A risky one runs only after the user has approved it.
import { mkdir, writeFile } from "node:fs/promises";
import type { Context } from "flyball";
import { z } from "zod";
import type { ToolCall } from "./model.ts";

interface Tool<A> {
  name: string;
  description: string;
  schema: z.ZodType<A>;
  isRisky: boolean;
  run(args: A, ctx: Context): string | Promise<string>;
}

const getTime: Tool<{ timeZone: string }> = {
  name: "get_time",
  description: "Gives the date and time in an IANA time zone, such as Asia/Tokyo.",
  schema: z.object({ timeZone: z.string() }),
  isRisky: false,
  run: ({ timeZone }, ctx) => ctx.now().toLocaleString("en-GB", { timeZone, timeZoneName: "short" }),
};

const sendEmail: Tool<{ to: string; text: string }> = {
  name: "send_email",
  description: "Sends an email.",
  schema: z.object({ to: z.string(), text: z.string() }),
  isRisky: true,
  // The folder stands for a mail service. With the key, a task that runs again after a crash sends no second email.
  async run(email, ctx) {
    await mkdir("outbox", { recursive: true });
    await writeFile(`outbox/${ctx.idempotencyKey}.json`, JSON.stringify(email));
    return `Sent to ${email.to}.`;
  },
};

const tools: Tool<unknown>[] = [getTime, sendEmail];

export const toolSpecs = tools.map(({ name, description, schema }) => ({
  type: "function",
  function: { name, description, parameters: z.toJSONSchema(schema) },
}));

const toolOf = (call: ToolCall): Tool<unknown> | undefined => tools.find(({ name }) => name === call.function.name);

export const isRisky = (call: ToolCall): boolean => toolOf(call)?.isRisky ?? false;

/** A failure is a result too, so that the model can correct its call. */
export async function useTool(call: ToolCall, ctx: Context): Promise<string> {
  const tool = toolOf(call);
  if (!tool) return "Error: there is no such tool.";
  try {
    return await tool.run(tool.schema.parse(JSON.parse(call.function.arguments)), ctx);
  } catch (error) {
    return `Error: ${(error as Error).message.slice(0, 1000)}`;
  }
}
