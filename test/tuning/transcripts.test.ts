// Drives a node's real budget, job claimer and stream grants from the transcripts, on a virtual clock. The commands:
//
//   node KEY=VALUE…             the node: slots, memory, free (the machine's free memory), max-in-flight
//   task NAME KEY=VALUE…        a step of runs, with endless jobs waiting: workflow, via, cpus, memory, rank
//   stream NAME KEY=VALUE…      a stream with one such step, on two processors
//   request NAME COUNT          the stream's processors ask for grants
//   measure NAME KEY=VALUE…     a task has ended, and used `cpu` of a core and `memory`
//   claim                       the dispatcher claims what the budget allows
//   end NAME COUNT OUTCOME      the oldest tasks end as done, refused or timeout
//   wait MS                     time passes
//   rounds NAME N KEY=VALUE…    N times, all calls are answered and replaced. The service takes `ms` for a call and
//                               works on `capacity` at once. It queues the others, or refuses them with `refuse=yes`
import { onTestFinished, vi } from "vitest";
import { Account } from "../../src/admission/budget.ts";
import { JobClaimer } from "../../src/runs/dispatcher/job-claimer.ts";
import { emptyChanges } from "../../src/store/batch.ts";
import { TaskGrants } from "../../src/streams/task-grants.ts";
import { parseBytes } from "../../src/values/units.ts";
import { signature } from "../../src/workflow/graph.ts";
import { testTranscripts } from "../support/transcript.ts";
import { createBudget } from "./budget.ts";

const outcomes = {
  done: { kind: "done" },
  refused: { kind: "overloaded", error: { name: "Overloaded", message: "" } },
  timeout: { kind: "failed", error: { name: "TimeoutError", message: "" } },
};
const bytesOf = (text) => text && parseBytes(text, "memory");
const numberOf = (text) => text && Number(text);

testTranscripts(`${import.meta.dirname}/transcripts`, () => {
  vi.useFakeTimers({ now: 0, toFake: ["setTimeout", "Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const account = new Account("runs");
  const queues = new Map();
  /** By name. `running` has a function for each task in flight, which ends it. */
  const steps = new Map();
  let budget, claimer, slots;

  function addStep(name, { workflow = "w", via, cpus, memory }) {
    const resources = (cpus || memory) && { cpus: numberOf(cpus), memoryBytes: bytesOf(memory) };
    const step = { name, verb: "task", needs: [], via, resources };
    const graph = { name: workflow, steps: [step] };
    const queue = { signature: signature(graph, step), workflow, task: name, step, inFlight: 0 };
    steps.set(name, { graph, queue, limiter: budget.admission.limiter(queue), running: [] });
    return steps.get(name);
  }

  function track(name, end) {
    const beganAt = Date.now();
    steps.get(name).running.push((outcome) => end(outcome, Date.now() - beganAt));
  }

  function describeStream(name) {
    const { grants, running } = steps.get(name);
    return `stream: ${grants.waitReason ?? `"${name}" runs ${running.length}, and none is queued`}`;
  }
  const describeStreams = () => [...steps].filter(([, { grants }]) => grants).map(([name]) => describeStream(name));

  const commands = {
    node(_, options) {
      slots = Number(options.slots ?? 4);
      const [memoryBytes, freeBytes] = [bytesOf(options.memory), bytesOf(options.free)];
      budget = createBudget({ slots, memoryBytes, freeBytes, inFlightMax: numberOf(options["max-in-flight"]) });
      claimer = new JobClaimer(queues, budget, account);
    },
    task([name], options) {
      const rank = Number(options.rank ?? queues.size);
      queues.set(queues.size, Object.assign(addStep(name, options).queue, { id: queues.size, rank }));
    },
    stream([name], options) {
      const entry = addStep(name, { workflow: name, ...options });
      const onMessage = ([kind, id]) =>
        kind === "grant" && track(name, (outcome, ms) => entry.grants.receive(processor, ["release", id, outcome, ms]));
      const processor = { host: {}, outbox: { add: onMessage } };
      let lastId = 0;
      entry.grants = new TaskGrants(entry.graph, { budget }, () => [processor, { ...processor }]);
      entry.request = () => {
        entry.grants.receive(processor, ["request", ++lastId, lastId, 0, true, null]);
        entry.grants.answer();
      };
    },
    request([name, count]) {
      for (let left = count; left > 0; left--) steps.get(name).request();
      return [describeStream(name)];
    },
    measure([name], { cpu = 0, memory }) {
      const peak = { peakBytesSum: bytesOf(memory), peakBytesMax: bytesOf(memory) };
      steps.get(name).limiter.recordUsage({ activeMs: 1000, threadMs: 1000 * cpu, endedCount: 1, ...peak });
    },
    claim() {
      const heads = [...queues].map(([queueId, { rank }]) => ({ queueId, rank, isLimited: false }));
      const claims = claimer.chooseClaims(emptyChanges(), heads, { slots, heldBytes: 0 });
      budget.endClaims(account);
      for (const { queueId, count } of claims) {
        const queue = queues.get(queueId);
        for (let left = count; left > 0; left--) {
          const grant = budget.begin(account, queue);
          track(queue.task, (outcome, ms) => budget.end(account, queue, grant, { outcome, ms }));
        }
      }
      return claimer.queueReports
        .toSorted((a, b) => a.task.localeCompare(b.task))
        .map(({ task, inFlight, reason }) => {
          const { state } = steps.get(task).limiter.limits;
          return `${task}: ${inFlight} in flight (${state})${reason ? `, because ${reason}` : ""}`;
        });
    },
    end([name, count, outcome]) {
      for (const end of steps.get(name).running.splice(0, Number(count))) end(outcomes[outcome]);
      return describeStreams();
    },
    wait([ms]) {
      vi.advanceTimersByTime(Number(ms));
      return describeStreams();
    },
    rounds([name, count], { ms, capacity = Infinity, refuse }) {
      const { running } = steps.get(name);
      const lines = [];
      for (let left = count; left > 0; left--) {
        const refused = refuse ? running.splice(Number(capacity)) : [];
        for (const end of refused) end(outcomes.refused);
        commands.wait([ms * Math.max(1, running.length / capacity)]);
        // Each call is replaced as it ends, as in a busy dispatcher.
        for (const end of running.splice(0)) {
          end(outcomes.done);
          commands.claim();
        }
        const line = `${refused.length > 0 ? `${refused.length} refused; ` : ""}${commands.claim().join("; ")}`;
        if (lines.at(-1)?.line === line) lines.at(-1).count++;
        else lines.push({ line, count: 1 });
      }
      return lines.map(({ line, count }) => (count > 1 ? `${line} [${count} rounds]` : line));
    },
  };

  return ([command, ...words]) => {
    const options = Object.fromEntries(words.filter((word) => word.includes("=")).map((word) => word.split("=")));
    return commands[command](words, options) ?? [];
  };
});
