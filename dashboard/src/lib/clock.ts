// The server's time, for components that show ages and running durations. live.ts sets it from the server's clock
// events.
import { useSyncExternalStore } from "react";
import { Observable } from "./observable.ts";

let skewMs = 0;
let timer: number | undefined;
const time = new Observable(Date.now());

/** The server's time, which may differ from the browser's. */
export function now(): number {
  return Date.now() + skewMs;
}

/**
 * The clock ticks with each update from the server, so that one render serves both. If an update is late, the clock
 * ticks by itself.
 */
export function setClock(server: { now: string; everyMs: number }): void {
  skewMs = Date.parse(server.now) - Date.now();
  const tick = (afterMs: number): void => {
    if (!document.hidden) time.set(now());
    timer = window.setTimeout(() => tick(server.everyMs), afterMs);
  };
  clearTimeout(timer);
  tick(1.1 * server.everyMs);
}

/** Derives a value from the time. The component renders again only when that value changes. */
export function useTime<T extends string | number>(derive: (now: number) => T): T {
  return useSyncExternalStore(time.subscribe, () => derive(time.get()));
}
