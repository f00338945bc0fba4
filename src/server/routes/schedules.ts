// The routes that list, make, pause, resume and delete schedules.
import { z } from "zod";
import { prevalidateWithTimeout } from "../../client/prevalidate.ts";
import { ApiSchedule, ApiScheduleList, catchUpRule, overlapRule } from "../../client/schemas/schedules.ts";
import { rethrowAs } from "../api-error.ts";
import { pageSize, textParam } from "../params.ts";
import { route, type Route } from "../route.ts";
import { startFields } from "../start-params.ts";

/** An error from the input's schema has `issues`, and its response names the field at fault. */
function nameInputField(error: unknown): never {
  if ((error as { issues?: unknown }).issues) rethrowAs(400, "input")(error);
  throw error;
}

const list = route({
  name: "listSchedules",
  method: "get",
  path: "/schedules",
  summary: "List the schedules, with the times that they skipped or missed",
  query: z.strictObject({
    workflow: textParam.optional(),
    after: textParam.optional().describe("The `next` of the page before"),
    limit: pageSize(100, 1000),
  }),
  response: ApiScheduleList,
  handle: ({ client, query: { limit, ...filter } }) => client.listSchedules(filter, limit),
});

const get = route({
  name: "getSchedule",
  method: "get",
  path: "/schedules/{id}",
  summary: "Get one schedule",
  response: ApiSchedule,
  handle: ({ client, param }) => client.findSchedule(param("id")),
});

const set = route({
  name: "setSchedule",
  method: "put",
  path: "/schedules/{id}",
  summary: "Make or change a schedule. The same request again changes nothing",
  body: z.strictObject({
    workflow: textParam,
    cron: z.string().describe("Five fields, or six with seconds first"),
    timezone: z.string().optional().describe('An IANA name such as "Europe/Zurich". Default "UTC"'),
    input: z.unknown().optional(),
    catchUp: catchUpRule.optional().describe('Which missed times still get a run. Default "last"'),
    overlap: overlapRule.optional().describe('Whether a run starts while the last is unfinished. Default "skip"'),
    tenant: startFields.tenant,
    priority: startFields.priority,
    tags: startFields.tags,
  }),
  response: ApiSchedule,
  statuses: { 409: "The id belongs to the schedule in a workflow's file" },
  async handle({ client, param, body: { workflow, ...options } }) {
    await client.setSchedule(param("id"), workflow, options, prevalidateWithTimeout).catch(nameInputField);
    return client.findSchedule(param("id"));
  },
});

function switchRoute(action: "pause" | "resume", summary: string): Route {
  return route({
    name: `${action}Schedule`,
    method: "post",
    path: `/schedules/{id}/${action}`,
    summary,
    response: ApiSchedule,
    async handle({ client, param }) {
      await client.changeSchedule(action, param("id"));
      return client.findSchedule(param("id"));
    },
  });
}

const remove = route({
  name: "deleteSchedule",
  method: "delete",
  path: "/schedules/{id}",
  summary: "Delete a schedule that was made at run time. Its runs are left as they are",
  response: z.object({ id: z.string() }),
  statuses: { 409: "The schedule is in a workflow's file" },
  async handle({ client, param }) {
    await client.changeSchedule("delete", param("id"));
    return { id: param("id") };
  },
});

export const scheduleRoutes = [
  list,
  get,
  set,
  switchRoute("pause", "Start no more runs until the schedule is resumed"),
  switchRoute("resume", "Go on from now. The times of the pause get no runs"),
  remove,
];
