import { useSyncExternalStore } from "react";
import { Cell } from "./cell.ts";

let skewMs = 0;
const second = new Cell(Date.now());
setInterval(() => document.hidden || second.set(now()), 1000);

/** The server's time, which the browser's may differ from. */
export function now(): number {
  return Date.now() + skewMs;
}

export function setClock(serverNow: number): void {
  skewMs = serverNow - Date.now();
  second.set(now());
}

/** What follows from the time. The component renders again only when that changes. */
export function useTime<T extends string | number>(derive: (now: number) => T): T {
  return useSyncExternalStore(second.subscribe, () => derive(second.get()));
}
