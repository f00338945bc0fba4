import type { Edge, Graph, Task } from "../../src/planner/index.ts";

interface Site {
  readonly replicas: number;
  /** Bookings for each whole unit of the cycle. */
  readonly processor: number[];
  readonly ports: number[];
  readonly ends: Map<string, number>;
}

type Then = () => boolean;

/**
 * Whether any plan ends within `limit`, by trying every split of the processors, every set of copies, every sender
 * and every whole start time. With whole times, some optimal plan has whole starts. It shares nothing with the
 * planner. Tasks must come after their inputs, and edges have no `value`.
 */
export function anyPlanWithin(graph: Graph, processors: number, ports: number, period: number, limit: number): boolean {
  const rest = (id: string): number =>
    Math.max(0, ...graph.edges.filter((edge) => edge.from === id).map(({ to }) => spans.get(to)! + rest(to)));
  const spans = new Map(graph.tasks.map(({ id, time, wait = 0 }) => [id, time + wait]));
  const latest = new Map(graph.tasks.map(({ id }) => [id, limit - spans.get(id)! - rest(id)]));

  return splits(processors, processors).some((split) => {
    const slots = (replicas: number): number[] => new Array<number>(replicas * period).fill(0);
    const sites = split.map((replicas): Site => ({
      replicas,
      processor: slots(replicas),
      ports: slots(replicas),
      ends: new Map(),
    }));

    function placeFrom(index: number, at: number, copies: number): boolean {
      const task = graph.tasks[index];
      if (!task) return true;
      const site = sites[at];
      if (!site) return copies > 0 && placeFrom(index + 1, 0, 0);
      const single = task.ordered || task.duplicable === false || !graph.edges.some((edge) => edge.from === task.id);
      const allowed = !(single && copies > 0) && !(task.ordered && (site.replicas > 1 || spans.get(task.id)! > period));
      if (allowed && placeCopy(task, site, () => placeFrom(index, at + 1, copies + 1))) return true;
      return placeFrom(index, at + 1, copies);
    }

    function placeCopy(task: Task, site: Site, then: Then): boolean {
      const inputs = graph.edges.filter((edge) => edge.to === task.id);
      for (let start = 0; start <= latest.get(task.id)!; start++) {
        site.ends.set(task.id, start + spans.get(task.id)!);
        if (booked(site.processor, 1, start, task.time, () => supply(inputs, site, start, then))) return true;
      }
      site.ends.delete(task.id);
      return false;
    }

    function supply([edge, ...others]: Edge[], site: Site, deadline: number, then: Then): boolean {
      if (!edge) return then();
      const next = (): boolean => supply(others, site, deadline, then);
      if ((site.ends.get(edge.from) ?? Infinity) <= deadline) return next();
      const { time, send = 0, receive = 0 } = edge;
      for (const sender of sites)
        for (let at = sender.ends.get(edge.from) ?? Infinity; at + time <= deadline; at++) {
          const onProcessors = (): boolean =>
            booked(sender.processor, 1, at, send, () => booked(site.processor, 1, at + time - receive, receive, next));
          if (booked(sender.ports, ports, at, time, () => booked(site.ports, ports, at, time, onProcessors)))
            return true;
        }
      return false;
    }

    return placeFrom(0, 0, 0);
  });
}

/** Books the slots if they are free, goes on, and gives them back. */
function booked(slots: number[], capacity: number, start: number, length: number, then: Then): boolean {
  if (length > slots.length) return false;
  for (let i = 0; i < length; i++) if (slots[(start + i) % slots.length]! >= capacity) return false;
  for (let i = 0; i < length; i++) slots[(start + i) % slots.length]!++;
  const found = then();
  for (let i = 0; i < length; i++) slots[(start + i) % slots.length]!--;
  return found;
}

/** The ways to write `total` as a sum of parts no larger than `most`. */
function splits(total: number, most: number): number[][] {
  if (total === 0) return [[]];
  const firsts = Array.from({ length: Math.min(total, most) }, (_, i) => i + 1);
  return firsts.flatMap((first) => splits(total - first, first).map((others) => [first, ...others]));
}
