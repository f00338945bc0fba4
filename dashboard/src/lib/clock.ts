import { useSyncExternalStore } from "react";
import { Cell } from "./cell.ts";

let skewMs = 0;
let timer: number | undefined;
const time = new Cell(Date.now());

/** The server's time, which the browser's may differ from. */
export function now(): number {
  return Date.now() + skewMs;
}

/** The clock moves with each update, and by itself just after one was due, so that the page is drawn once for both. */
export function setClock(server: { now: string; everyMs: number }): void {
  skewMs = Date.parse(server.now) - Date.now();
  const tick = (afterMs: number): void => {
    if (!document.hidden) time.set(now());
    timer = window.setTimeout(() => tick(server.everyMs), afterMs);
  };
  clearTimeout(timer);
  tick(1.1 * server.everyMs);
}

/** What follows from the time. The component renders again only when that changes. */
export function useTime<T extends string | number>(derive: (now: number) => T): T {
  return useSyncExternalStore(time.subscribe, () => derive(time.get()));
}
