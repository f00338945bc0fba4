// Flyball's own secrets in the environment, which the programs that tasks start must not inherit. Each command gets its
// environment from `withoutSecrets`, and a slot calls `hideSecrets` for the processes that a task's own code starts.
import { hideUrlSecrets } from "./urls.ts";

type Environment = Record<string, string | undefined>;

const otlp = "OTEL_EXPORTER_OTLP";

function withoutPassword(store: string): string {
  if (!/^postgres(ql)?:\/\//i.test(store)) return store;
  return store
    .replace(/(?<=[?&])(ssl)?password=[^&]*&?/gi, "")
    .replace(/[?&]$/, "")
    .replace(/^(\w+:\/\/[^:@/]*):[^?]*@/s, "$1@");
}

/** The names of the variables that are set and hold a secret. */
function secretNames(env: Environment): string[] {
  const changedBy = (hide: (value: string) => string, ...names: string[]): string[] =>
    names.filter((name) => env[name] && hide(env[name]) !== env[name]);
  // Flyball reads no endpoint from these variables. If one is set, the headers are meant for other programs too.
  const isShared = ["", "_TRACES", "_LOGS", "_METRICS"].some((signal) => env[`${otlp}${signal}_ENDPOINT`]);
  const headers = isShared ? [] : ["", "_TRACES", "_LOGS"].map((signal) => `${otlp}${signal}_HEADERS`);
  return [
    ...changedBy(withoutPassword, "FLYBALL_STORE"),
    ...changedBy(hideUrlSecrets, "FLYBALL_TRACES", "FLYBALL_LOGS"),
    ...["FLYBALL_TOKEN", ...headers].filter((name) => env[name]),
  ];
}

/** The store's URL stays, so that a `flyball` which a command starts does not silently use another store. */
export function withoutSecrets(env: Environment): Environment {
  // Spreading `process.env` takes twice as long, because it asks the system about each variable twice.
  const copy: Environment = {};
  for (const name of Object.getOwnPropertyNames(env)) copy[name] = env[name];
  for (const name of secretNames(copy)) delete copy[name];
  if (env.FLYBALL_STORE) copy.FLYBALL_STORE = withoutPassword(env.FLYBALL_STORE);
  return copy;
}

/**
 * Moves the secrets from `process.env` to its prototype. Code that asks for one by name still gets it, as `connect()`
 * does, but no child process inherits it and no copy of the environment has it.
 */
export function hideSecrets(env: Environment): void {
  const names = secretNames(env);
  if (names.length === 0) return;
  // A `flyball` that a task starts reads this in place of the variable that is hidden from it.
  if (names.includes("FLYBALL_STORE")) env.FLYBALL_PARENT_STORE = withoutPassword(env.FLYBALL_STORE!);
  const hidden = Object.fromEntries(names.map((name) => [name, { value: env[name], writable: true }]));
  for (const name of names) delete env[name];
  Object.setPrototypeOf(env, Object.create(Object.getPrototypeOf(env) as object, hidden) as object);
}
