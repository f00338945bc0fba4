// `flyball schedules`: lists the schedules, and the times that they skipped or missed.
import { listSchedules, type ScheduleStatus } from "../client/schedules.ts";
import { InputError } from "../values/errors.ts";
import { suggestName } from "../values/names.ts";
import { openExistingStore } from "./lookup.ts";
import type { CommonOptions } from "./options.ts";
import { print, printJson, table } from "./terminal.ts";
import { formatCount } from "../values/units.ts";

/** Without a name, each schedule shows only its latest entries. */
const entriesPerSchedule = 3;

export async function schedules(name: string | undefined, options: CommonOptions): Promise<number> {
  const all = await listSchedules(await openExistingStore(options));
  const chosen = all.filter(({ workflow }) => workflow === (name ?? workflow));
  if (name !== undefined && chosen.length === 0) {
    const names = all.map(({ workflow }) => workflow);
    throw new InputError(
      `no workflow "${name}" has a schedule${names.length > 0 ? `; ${suggestName(name, names)}` : ""}`,
    );
  }
  await (options.json
    ? printJson({ schedules: chosen })
    : print(describeSchedules(chosen, name ? Infinity : entriesPerSchedule)));
  return 0;
}

function describeSchedules(schedules: ScheduleStatus[], entriesMax: number): string {
  if (schedules.length === 0) return "No node has served a workflow with a schedule.";
  const rows = schedules.map(({ workflow, cron, timezone, nextAt, lastRun }) => [
    workflow,
    cron,
    timezone,
    nextAt ?? "-",
    lastRun ?? "-",
  ]);
  const omitted = schedules.flatMap(({ workflow, omitted }) =>
    omitted
      .slice(0, entriesMax)
      .map(({ reason, first, last, count, more, run }) => [
        workflow,
        `${formatCount(count)}${more ? "+" : ""}`,
        first,
        last,
        reason === "skipped"
          ? `skipped, because ${run} was unfinished`
          : "missed, because no node started them in time",
      ]),
  );
  const tables = [table([["WORKFLOW", "CRON", "ZONE", "NEXT", "LAST RUN"], ...rows])];
  if (omitted.length > 0)
    tables.push(`Times that got no run:\n${table([["WORKFLOW", "TIMES", "FIRST", "LAST", "WHY"], ...omitted])}`);
  return tables.join("\n\n");
}
