// Puts the options with which a run was started into words, for `flyball show` and the dashboard's page of a run.

interface ShownOptions {
  priority?: number;
  tenant?: string;
  tags?: Record<string, string>;
  at?: Date | string;
  unique?: string;
  serial?: string;
  debounce?: { key: string; wait: number; maxWait?: number };
}

/** Returns a text for each option that the run has, by its heading. */
export function describeStartOptions(
  options: ShownOptions,
  formatDuration: (ms: number) => string,
): Record<string, string> {
  const { priority, tenant, tags, at, unique, serial, debounce } = options;
  const maxWait = debounce?.maxWait === undefined ? "" : `, at most ${formatDuration(debounce.maxWait)}`;
  const texts = {
    Tenant: tenant,
    Priority: priority?.toString(),
    Tags:
      tags &&
      Object.entries(tags)
        .map(([name, value]) => `${name}=${value}`)
        .join(", "),
    "Not before": at && new Date(at).toISOString(),
    "Unique key": unique,
    "Serial key": serial,
    Debounce: debounce && `${debounce.key} (waits ${formatDuration(debounce.wait)}${maxWait})`,
  };
  return Object.fromEntries(Object.entries(texts).filter((entry): entry is [string, string] => !!entry[1]));
}
