// `flyball schedules`: lists the cron schedules, and the times at which they started no run. A time is "skipped" if an
// earlier run was unfinished, and "missed" if no node started the run in time.
import type { ApiSchedule } from "../client/schemas/workflows.ts";
import { InputError } from "../values/errors.ts";
import { suggestName } from "../values/names.ts";
import { formatCount } from "../values/units.ts";
import { openExisting } from "./open-client.ts";
import type { CommonOptions } from "./options.ts";
import { printReport, table } from "./terminal.ts";

/** Without a name, each schedule shows only this many of its latest spans of skipped or missed times. */
const entriesPerSchedule = 3;

export async function schedules(name: string | undefined, options: CommonOptions): Promise<void> {
  const all = await (await openExisting(options)).listSchedules();
  const chosen = all.filter(({ workflow }) => workflow === (name ?? workflow));
  if (name !== undefined && chosen.length === 0) {
    const names = all.map(({ workflow }) => workflow);
    const hint = names.length > 0 ? `; ${suggestName(name, names)}` : "";
    throw new InputError(`no workflow "${name}" has a schedule${hint}`);
  }
  return printReport(options, { schedules: chosen }, describeSchedules(chosen, name ? Infinity : entriesPerSchedule));
}

function scheduleRow({ workflow, cron, timezone, nextAt = "-", lastRun = "-" }: ApiSchedule): string[] {
  return [workflow, cron, timezone, nextAt, lastRun];
}

/** Makes a row for each span of times that got no run. `more` says that there were more times than `count`. */
function omittedRows({ workflow, omitted }: ApiSchedule): string[][] {
  return omitted.map(({ reason, first, last, count, more, run }) => {
    const cause = reason === "skipped" ? `${run} was unfinished` : "no node started them in time";
    return [workflow, `${formatCount(count)}${more ? "+" : ""}`, first, last, `${reason}, because ${cause}`];
  });
}

function describeSchedules(schedules: ApiSchedule[], entriesMax: number): string {
  if (schedules.length === 0) return "No node has served a workflow with a schedule.";
  const text = table([["WORKFLOW", "CRON", "ZONE", "NEXT", "LAST RUN"], ...schedules.map(scheduleRow)]);
  const omitted = schedules.flatMap((schedule) => omittedRows(schedule).slice(0, entriesMax));
  if (omitted.length === 0) return text;
  return `${text}\n\nTimes that got no run:\n${table([["WORKFLOW", "TIMES", "FIRST", "LAST", "WHY"], ...omitted])}`;
}
