// Turns the tuning flags, such as `--in-flight` and `--optimization`, into a node's tuning options. options.ts calls
// it.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Split, Strategies } from "../controller/strategies.ts";
import { readTuning, type Tuning, type TuningOptions } from "../node/tuning.ts";
import { InputError, messageOf } from "../values/errors.ts";
import { badValue } from "../values/units.ts";

export type TuningFlags = Partial<Record<keyof TuningOptions, string>>;

/** Turns an option's name into its flag: `maxInFlight` becomes `--max-in-flight`. */
function flagOf(key: string): string {
  return `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

/** Text that is not a whole number stays as it is, for `readTuning` to refuse. */
function numberOf(text: string | undefined): unknown {
  return /^\d+$/.test(text ?? "") ? Number(text) : text;
}

/** `--split` fixes the number of navigators, and the number of slots that run tasks (`dispatchers`). */
function readSplit(text: string): Split {
  const [, navigators, dispatchers] = /^([1-9]\d*):([1-9]\d*)$/.exec(text) ?? [];
  if (!navigators) throw badValue("--split", "navigators and dispatchers, such as 2:13", text);
  return { navigators: Number(navigators), dispatchers: Number(dispatchers) };
}

/** A strategy is a replaceable part of the controller. Returns a built-in name as it is, or a file's default export. */
async function loadStrategy(kind: keyof Strategies, text: string | undefined): Promise<unknown> {
  if (text === undefined || /^\w*$/.test(text)) return text;
  const file = resolve(text);
  if (!existsSync(file)) throw new InputError(`--${kind}: there is no file ${text}`);
  const { installLoader } = await import("../worker/loader/loader.ts");
  const module = (await installLoader()
    .import(file)
    .catch((error: unknown) => {
      throw new InputError(`--${kind}: ${text} does not load: ${messageOf(error)}`);
    })) as { default?: unknown };
  if (module.default) return module.default;
  throw new InputError(`--${kind}: ${text} must have the strategy as its default export`);
}

export async function readTuningOptions(options: TuningFlags): Promise<Tuning> {
  const { split, inFlight, maxInFlight, maxInDoubt, memory } = options;
  const given = {
    // These strategies measure the load, choose how many slots each role gets, and select the nodes that change.
    information: await loadStrategy("information", options.information),
    optimization: await loadStrategy("optimization", options.optimization),
    selection: await loadStrategy("selection", options.selection),
    split: split === undefined ? undefined : readSplit(split),
    // `inFlight` fixes how many tasks a node runs at once, while `maxInFlight` only caps that number. `maxInDoubt` caps
    // the running tasks that a crash would put in doubt, because they must not be repeated.
    inFlight: numberOf(inFlight),
    maxInFlight: numberOf(maxInFlight),
    maxInDoubt: numberOf(maxInDoubt),
    memory,
    gpus: numberOf(options.gpus),
  };
  return readTuning(given as TuningOptions, flagOf);
}
