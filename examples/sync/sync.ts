// Copies contacts from one service to another: it asks for an export, polls until that is ready, and walks its pages.
import { Fatal, http, workflow, type TaskError } from "flyball";
import { z } from "zod";

const Export = z.object({ id: z.string(), isReady: z.boolean() });
const Page = z.object({ rows: z.array(z.object({ id: z.number(), email: z.string() })), next: z.string().nullable() });

const api = (path: string): URL => new URL(path, process.env.SERVICE_URL ?? "http://127.0.0.1:4021");

/** `http` uses the retries for a 500, and not for a 400. */
const remote = { effect: "idempotent", retries: 5, timeout: "30s" } as const;

/** A contact that the service refuses is left out. Any other failure fails the run, which can then be retried. */
function leaveOut(error: TaskError): "refused" {
  if (error.status !== 400) throw error;
  return "refused";
}

export default workflow("sync", (flow) => {
  const job = flow.task(
    "export",
    {},
    http((_, ctx) => ({ url: api("/exports"), method: "POST", headers: { "idempotency-key": ctx.idempotencyKey } }), {
      schema: Export,
    }),
    remote,
  );

  const check = http(({ job }: { job: { id: string } }) => ({ url: api(`/exports/${encodeURIComponent(job.id)}`) }), {
    schema: Export,
  });
  const ready = flow.race(
    "wait",
    {
      ready: (flow) =>
        flow.loop("polls", job, (flow) => flow.task("check", { job }, check, remote), {
          until: (job) => job.isReady,
          every: "500ms",
        }),
      late: (flow) =>
        flow.task(
          "give up",
          {},
          () => {
            throw new Fatal("the export was not ready within an hour");
          },
          { after: [flow.sleep("deadline", "1h")] },
        ),
    },
    { after: [job] },
  );

  const start = { cursor: "" as string | null, saved: 0, refused: [] as number[] };
  const end = flow.loop(
    "pages",
    start,
    (flow, state) => {
      const page = flow.task(
        "fetch",
        { job, state },
        http(
          ({ job, state }) => ({
            url: api(`/exports/${encodeURIComponent(job.id)}/rows?cursor=${encodeURIComponent(state.cursor!)}`),
          }),
          { schema: Page },
        ),
        remote,
      );
      const answers = flow.each(
        "rows",
        page.get("rows"),
        (flow, row) =>
          flow.task(
            "save",
            { row },
            http(({ row }) => ({ url: api(`/contacts/${row.id}`), method: "PUT", json: row })),
            { ...remote, fallback: leaveOut },
          ),
        { key: (row) => row.id },
      );
      return flow.task("count", { state, page, answers }, ({ state, page, answers }) => {
        const refused = page.rows.filter((_, index) => answers[index] === "refused").map(({ id }) => id);
        return {
          cursor: page.next,
          saved: state.saved + page.rows.length - refused.length,
          refused: [...state.refused, ...refused],
        };
      });
    },
    { until: (state) => state.cursor === null, keep: 10, after: [ready] },
  );
  return { saved: end.get("saved"), refused: end.get("refused") };
});
