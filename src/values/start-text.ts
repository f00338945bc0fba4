// Puts the options with which a run was started into words, for `flyball show` and the dashboard's page of a run.

interface ShownOptions {
  priority?: number;
  tenant?: string;
  tags?: Record<string, string>;
}

/** Returns a text for each option that the run has, by its heading. */
export function describeStartOptions({ priority, tenant, tags }: ShownOptions): Record<string, string> {
  const texts = {
    Tenant: tenant,
    Priority: priority?.toString(),
    Tags:
      tags &&
      Object.entries(tags)
        .map(([name, value]) => `${name}=${value}`)
        .join(", "),
  };
  return Object.fromEntries(Object.entries(texts).filter((entry): entry is [string, string] => !!entry[1]));
}
