// Reads the flags that give new runs their options, for `flyball start` and `flyball run`.
import { checkStartOptions, type CheckedStartOptions } from "../client/start-options.ts";
import { readStartTime } from "../client/start-time.ts";
import { InputError } from "../values/errors.ts";
import { readLabelFlags } from "./label-flags.ts";
import type { InputOptions } from "./options.ts";

/** Only `flyball start` has these. A `flyball run` serves only its own runs, so it cannot share a key with others. */
export interface KeyFlags {
  unique?: string;
  serial?: string;
  debounce?: string;
  debounceWait?: string;
  debounceMaxWait?: string;
}

export function readStartFlags(flags: InputOptions & KeyFlags, command: string): CheckedStartOptions {
  const { id, at, unique, serial, debounce: key, debounceWait: wait, debounceMaxWait: maxWait } = flags;
  const hasDebounce = (key ?? wait ?? maxWait) !== undefined;
  if (hasDebounce && (key === undefined || wait === undefined))
    throw new InputError("a debounce needs both --debounce KEY and --debounce-wait DURATION");
  const debounce = hasDebounce ? { key, wait, maxWait } : undefined;
  const options = {
    id,
    at: at && readStartTime(at, "--at"),
    unique,
    serial,
    debounce,
    cache: flags.cache,
    ...readLabelFlags(flags),
  };
  return checkStartOptions(options, command, flags.inputs !== undefined);
}
