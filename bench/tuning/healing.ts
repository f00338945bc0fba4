// The third published experiment: four peaks of work while nodes come and go.
import { setTimeout as sleep } from "node:timers/promises";
import { printTable, readResults, savePlot, saveResult } from "./results.ts";
import { nodes } from "./splits.ts";
import { Testbed, type Moment } from "./testbed.ts";
import { timeline } from "./timeline.ts";

/** Milliseconds for each published second. */
const scale = 200;

interface Healing {
  moments: Moment[];
  seconds: number[];
  completed: number;
  repeated: number;
}

/** The five oldest nodes go, so the controller is among them. */
async function lose(bed: Testbed, signal: "SIGKILL" | "SIGSTOP"): Promise<void> {
  const { members, controller } = await bed.view();
  const victims = members.toSorted((a, b) => Number(b.id === controller) - Number(a.id === controller)).slice(0, 5);
  for (const node of bed.nodes) if (victims.some(({ info }) => info.pid === node.pid)) node.kill(signal);
}

export async function heal(): Promise<void> {
  const healing = await Testbed.use(nodes, "model", async (bed): Promise<Healing> => {
    const at = <T>(second: number, action: () => Promise<T>): Promise<T> => sleep(scale * second).then(action);
    const peaks = [0, 100, 200, 300].map((second) => at(second, () => bed.run(500, scale * 10)));
    // A killed process is seen to be gone at once. A frozen one is as silent as a lost machine.
    const changes = [
      at(90, () => bed.grow(5)),
      at(140, () => lose(bed, "SIGKILL")),
      at(230, () => lose(bed, "SIGSTOP")),
    ];
    const moments = await bed.watch(() => Promise.all([...peaks, ...changes]));
    return {
      moments,
      seconds: await Promise.all(peaks),
      completed: await bed.number("SELECT count(*) FROM flyball.runs WHERE state = 'completed'"),
      repeated: await bed.number("SELECT count(*) FROM flyball.tasks WHERE attempt > 1"),
    };
  });
  saveResult("healing", "model", healing);
}

export function reportHealing(): void {
  for (const { moments, seconds, completed, repeated } of Object.values(readResults<Healing>("healing"))) {
    printTable(
      ["Runs completed", "Tasks repeated", ...seconds.map((_, peak) => `Peak ${peak + 1}`)],
      [[completed, repeated, ...seconds.map((one) => `${one.toFixed(1)} s`)]],
    );
    savePlot("healing", {
      title: "Four peaks of 500 runs while five nodes join, five are killed and five freeze",
      subtitle: "Real nodes and PostgreSQL on two cores, at a fifth of the published times.",
      columns: 1,
      panels: timeline("model", moments),
    });
  }
}
