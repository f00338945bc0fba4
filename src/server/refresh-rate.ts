// Decides how often path-watcher.ts reads the watched paths again, so that an open dashboard slows neither the engine
// nor the server.
import { cpus } from "node:os";

/** The time between live updates: normally, and while the machine has no idle core. */
const intervalsMs = { normal: 1000, busy: 3000 };

const pauseMs = { min: 100, max: 30_000 };
/** The largest share of the server's time that goes to reading one watched path, and to reading all of them. */
const timeShares = { perPath: 0.02, total: 0.25 };

/**
 * The pause after a read that took `tookMs`, while `paths` paths are watched. Dividing by the share of time that the
 * path may use keeps it within that share: at 2%, a read of 10 ms is followed by a pause of 500 ms.
 */
export function pauseAfterMs(tookMs: number, paths: number): number {
  return Math.min(pauseMs.max, Math.max(pauseMs.min, tookMs / Math.min(timeShares.perPath, timeShares.total / paths)));
}

function idleMs(): number {
  return cpus().reduce((sum, { times }) => sum + times.idle, 0);
}

/**
 * Drawing an update costs a browser more than reading it costs the store, and the browser is often on the engine's
 * machine. Updates therefore come less often while this machine has no idle core.
 */
export class RefreshRate {
  #lastSample = { at: performance.now(), idleMs: idleMs() };
  #isMachineBusy = false;

  /** Samples the machine's idle time if a sample is due, and returns the interval between live updates. */
  measureIntervalMs(): number {
    const at = performance.now();
    if (at - this.#lastSample.at >= intervalsMs.normal / 2) {
      const now = { at, idleMs: idleMs() };
      // The machine is busy if all its cores together were idle for less than 90% of one core.
      this.#isMachineBusy = now.idleMs - this.#lastSample.idleMs < 0.9 * (at - this.#lastSample.at);
      this.#lastSample = now;
    }
    return this.#isMachineBusy ? intervalsMs.busy : intervalsMs.normal;
  }

  /**
   * Lengthens the pause so that it ends on a tick, which is a multiple of the interval. All paths share the ticks, so
   * the browser draws their updates together.
   */
  untilTickMs(afterMs: number): number {
    const period = this.measureIntervalMs();
    return afterMs + period - ((performance.now() + afterMs) % period);
  }
}
