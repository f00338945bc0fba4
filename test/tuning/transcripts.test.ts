// Drives a node's real budget, job claimer and stream grants from the transcripts, on a virtual clock. The commands:
//
//   node KEY=VALUE…             the node: slots, memory, free (the machine's free memory), max-in-flight
//   task NAME KEY=VALUE…        a step of runs, with endless jobs waiting: workflow, via, effect, cpus, memory, rank.
//                               An `http` step calls its `hosts` in turn, with the `method` GET or POST
//   stream NAME KEY=VALUE…      a stream with one such step, on two processors
//   request NAME COUNT          the stream's processors ask for grants
//   measure NAME KEY=VALUE…     a task has ended, and used `cpu` of a core and `memory`
//   claim                       the dispatcher claims what the budget allows
//   end NAME COUNT OUTCOME      the oldest tasks end as done, refused (a 429), reset or timeout
//   wait MS                     time passes
//   rounds NAME N ms=MS         N times, all calls are answered after MS and replaced
//   service HOST KEY=VALUE…     from now on the host answers by itself, after `ms`. It queues the calls beyond its
//                               `capacity`, or refuses them with `refuse=yes`. It takes `per-second` calls a second
//   serve SECONDS               time passes while the dispatcher keeps claiming. Shows what the hosts saw in each second
//
// A task is "held" while it waits in its worker for room at its destination. Only the others count as in flight here.
import { onTestFinished, vi } from "vitest";
import { Account } from "../../src/admission/budget.ts";
import { mayRepeatCall, overloadSignOf } from "../../src/policy/overload.ts";
import { JobClaimer } from "../../src/runs/dispatcher/job-claimer.ts";
import { emptyChanges } from "../../src/store/batch.ts";
import { TaskGrants } from "../../src/streams/task-grants.ts";
import { parseBytes } from "../../src/values/units.ts";
import { withVerdict } from "../../src/workflow/attempt.ts";
import { signature } from "../../src/workflow/graph.ts";
import { testTranscripts } from "../support/transcript.ts";
import { createBudget } from "./budget.ts";

const outcomes = {
  done: { kind: "done" },
  refused: { kind: "overloaded", error: { name: "Overloaded", message: "" } },
  reset: { kind: "failed", error: { name: "Error", message: "", fields: { code: "ECONNRESET" } } },
  timeout: { kind: "failed", error: { name: "TimeoutError", message: "" }, timedOut: true },
};
const bytesOf = (text) => text && parseBytes(text, "memory");
const numberOf = (text) => text && Number(text);

/** A service on the virtual clock. `call` takes the function that ends the call. */
function createService({ ms, capacity = Infinity, refuse, "per-second": perSecond = Infinity }) {
  const queue = [];
  const acceptedBySecond = [];
  let [working, answered, refused, peak] = [0, 0, 0, 0];
  function work() {
    for (; queue.length > 0 && working < capacity; working++) {
      const end = queue.shift();
      setTimeout(() => (working--, answered++, work(), end(outcomes.done)), Number(ms));
    }
  }
  return {
    call(end) {
      const second = Math.floor(Date.now() / 1000);
      acceptedBySecond[second] = (acceptedBySecond[second] ?? 0) + 1;
      if (acceptedBySecond[second] > perSecond || (refuse && working >= capacity))
        return void setTimeout(() => (refused++, end(outcomes.refused)), 1);
      peak = Math.max(peak, queue.push(end) + working);
      work();
    },
    takeCounts() {
      const text = `${answered} answered, ${refused > 0 ? `${refused} refused, ` : ""}at most ${peak} at once`;
      [answered, refused, peak] = [0, 0, queue.length + working];
      return text;
    },
  };
}

/** Writes equal lines in a row as one, with their count. */
function joinRepeats(lines, unit) {
  const groups = [];
  for (const line of lines) {
    if (groups.at(-1)?.line === line) groups.at(-1).count++;
    else groups.push({ line, count: 1 });
  }
  return groups.map(({ line, count }) => (count > 1 ? `${line} [${count} ${unit}]` : line));
}

testTranscripts(`${import.meta.dirname}/transcripts`, () => {
  vi.useFakeTimers({ now: 0, toFake: ["setTimeout", "Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const account = new Account("runs");
  const queues = new Map();
  /** By name. `running` has a function for each task in flight, which ends it. */
  const steps = new Map();
  const services = new Map();
  /** Whether each failure since the last `end` was excused. */
  const verdicts = [];
  let budget, claimer, slots;

  function addStep(name, { workflow = "w", via, effect, cpus, memory, hosts = "api", method = "GET" }) {
    const resources = (cpus || memory) && { cpus: numberOf(cpus), memoryBytes: bytesOf(memory) };
    const step = { name, verb: "task", needs: [], via, effect, resources };
    const graph = { name: workflow, steps: [step] };
    const queue = { signature: signature(graph, step), workflow, task: name, step, inFlight: 0 };
    const limiter = budget.admission.limiter(queue);
    steps.set(name, { graph, queue, limiter, running: [], hosts: hosts.split(","), method, calls: 0 });
    return steps.get(name);
  }

  /** Does what a worker does with a task. `admitCall` asks for room at a destination, and `end` reports the outcome. */
  function startTask(name, admitCall, end) {
    const entry = steps.get(name);
    const { queue, running, hosts, method } = entry;
    const task = { step: queue.step, spec: {} };
    const requests = { mayHaveWritten: method === "POST" };
    const run = (service) => {
      const beganAt = Date.now();
      const finish = (outcome) => {
        const overload = outcome.kind === "failed" ? overloadSignOf(task, outcome, requests) : undefined;
        end({ ...outcome, overload }, Date.now() - beganAt);
      };
      if (service) service.call(finish);
      else running.push(finish);
    };
    if (queue.step.via !== "http") return run();
    const destination = hosts[entry.calls++ % hosts.length];
    admitCall({ destination, mayRepeat: mayRepeatCall(task, method) }, () => run(services.get(destination)));
  }

  function describeQueues() {
    return claimer.queueReports
      .toSorted((a, b) => a.task.localeCompare(b.task))
      .map(({ task, inFlight, unsent = 0, reason }) => {
        const held = unsent > 0 ? ` and ${unsent} held` : "";
        return `${task}: ${inFlight - unsent} in flight${held}${reason ? `, because ${reason}` : ""}`;
      });
  }

  function describeStream(name) {
    const { grants, running } = steps.get(name);
    return `stream: ${grants.wait?.reason ?? `"${name}" runs ${running.length}, and none is queued`}`;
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
      const onAllowed = new Map();
      const onMessage = ([kind, id]) => {
        if (kind === "allow") onAllowed.get(id)();
        if (kind !== "grant") return;
        startTask(
          name,
          (call, send) => (onAllowed.set(id, send), entry.grants.admitCall(processor, id, call)),
          (outcome, ms) => entry.grants.receive(processor, ["release", id, outcome, ms]),
        );
      };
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
          startTask(
            queue.task,
            (call, send) => budget.admission.limiter(queue).admitCall(grant, call, send),
            (outcome, ms) => {
              const onVerdict = (isCausedByLoad) => verdicts.push(withVerdict(outcome, isCausedByLoad).excused);
              budget.end(account, queue, grant, { outcome, ms }, outcome.overload && onVerdict);
            },
          );
        }
      }
      return describeQueues();
    },
    end([name, count, outcome]) {
      verdicts.length = 0;
      for (const end of steps.get(name).running.splice(0, Number(count))) end(outcomes[outcome]);
      const excused = `${verdicts.filter(Boolean).length} of ${verdicts.length} failures are excused`;
      return [...(verdicts.length > 0 ? [excused] : []), ...describeStreams()];
    },
    service([host], options) {
      services.set(host, createService(options));
    },
    serve([seconds]) {
      const lines = Array.from({ length: seconds }, () => {
        for (let ms = 0; ms < 1000; ms += 10) {
          commands.claim();
          vi.advanceTimersByTime(10);
        }
        return [...services].map(([host, service]) => `${host}: ${service.takeCounts()}`).join("; ");
      });
      return [...joinRepeats(lines, "seconds"), ...commands.claim()];
    },
    wait([ms]) {
      vi.advanceTimersByTime(Number(ms));
      return describeStreams();
    },
    rounds([name, count], { ms }) {
      const { running } = steps.get(name);
      const lines = [];
      for (let left = count; left > 0; left--) {
        commands.wait([ms]);
        // Each call is replaced as it ends, as in a busy dispatcher.
        for (const end of running.splice(0)) {
          end(outcomes.done);
          commands.claim();
        }
        lines.push(commands.claim().join("; "));
      }
      return joinRepeats(lines, "rounds");
    },
  };

  return ([command, ...words]) => {
    const options = Object.fromEntries(words.filter((word) => word.includes("=")).map((word) => word.split("=")));
    return commands[command](words, options) ?? [];
  };
});
