// `flyball events`: prints what the tasks of a run emit, as it happens, until the run ends.
import { InputError } from "../values/errors.ts";
import { toJson } from "../values/json.ts";
import { plural } from "../values/units.ts";
import type { EmittedEvent } from "../workflow/events.ts";
import { openExisting } from "./open-client.ts";
import { parseCount, type CommonOptions } from "./options.ts";
import { print, sanitize } from "./terminal.ts";

function describeEvent({ id, task, attempt, name, value, retracted, missed }: EmittedEvent): string {
  const gap = missed ? `(a loop's keep has deleted ${plural(missed, "event")} here)\n` : "";
  if (task === undefined) return gap.trimEnd();
  const origin = `${gap}${id} [${task}${attempt > 1 ? ` #${attempt}` : ""}]`;
  if (retracted) return `${origin} retracted: attempt ${attempt} gave no result, so its events no longer count`;
  return `${origin} ${name}${value === undefined ? "" : ` ${toJson(value)}`}`;
}

export async function events(id: string, options: CommonOptions & { after: string }): Promise<void> {
  const after = parseCount(options.after, "--after", 0);
  const client = await openExisting(options);
  if (await client.isStream(id)) throw new InputError(`${id} is a stream, and only runs keep their events`);
  const run = await client.resolveId(id);
  if (!run) throw new InputError(`${id} stands for several runs, each with its own events; name one, such as ${id}/0`);
  const format = options.json ? toJson : (event: EmittedEvent): string => sanitize(describeEvent(event));
  for await (const page of client.followEvents(run, after)) await print(page.map((event) => format(event)).join("\n"));
}
