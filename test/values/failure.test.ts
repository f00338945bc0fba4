import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { fromFailure, toFailure } from "../../src/values/failure.ts";

const stored = (thrown) => JSON.parse(JSON.stringify(toFailure(thrown)));
const causedBy = (cause, message = "outer") => new Error(message, { cause });

test.each([
  [causedBy(causedBy(new TypeError("root"), "middle")), "outer; caused by: middle; caused by: TypeError: root"],
  [causedBy({ detail: "why", deep: { id: 1 } }), "outer; caused by: { detail: 'why', deep: { id: 1 } }"],
  [causedBy("text"), "outer; caused by: text"],
  [causedBy(runInNewContext("new RangeError('other realm')")), "outer; caused by: RangeError: other realm"],
  [causedBy(causedBy(new Error("root"), "inner"), "outer: inner"), "outer: inner; caused by: root"],
  [new AggregateError([new Error("a"), causedBy("c", "b")]), "2 errors: a; b; caused by: c"],
  [causedBy(new AggregateError(["a"], "all")), "outer; caused by: AggregateError: all (1 error: a)"],
  [new Error("alone"), "alone"],
])("a failure's message names its causes: %#", (thrown, message) => {
  expect(stored(thrown).message).toBe(message);
});

test("an error comes back with its own message, its causes and their fields", () => {
  const refused = Object.assign(new Error("refused"), { code: "ECONNREFUSED", port: 1 });
  const error = fromFailure(stored(causedBy(new AggregateError([refused, { detail: "why" }], "all"))));
  expect(error.message).toBe("outer");
  expect(error.cause).toBeInstanceOf(AggregateError);
  expect(error.cause.errors).toMatchObject([{ message: "refused", code: "ECONNREFUSED", port: 1 }, { detail: "why" }]);
});

test("an error that 0.1.0 stored comes back as it did", () => {
  const error = fromFailure({ name: "E", message: "m", stack: "  caused by Error: c", fields: { code: 1 } });
  expect(error).toMatchObject({ name: "E", message: "m", code: 1, stack: "E: m\n  caused by Error: c" });
  expect("cause" in error).toBe(false);
});

test("cycles, long chains, many members and errors that cannot be read stay within bounds", () => {
  const loop = new AggregateError([], "loop");
  loop.errors.push(loop, loop);
  loop.cause = loop;
  let [chain, tree] = [new Error("root"), new Error("leaf")];
  for (let depth = 0; depth < 100; depth++) chain = causedBy(chain, `level ${depth}.`);
  for (let depth = 0; depth < 15; depth++) tree = new AggregateError(Array(1000).fill(tree));
  const members = (count, text) => Array.from({ length: count }, (_, n) => new Error(`member ${n}. ${text}`));
  const long = "x".repeat(100_000);
  for (const thrown of [loop, chain, tree, new AggregateError(members(100, long), long)]) {
    const failure = toFailure(thrown);
    expect(failure.message.length).toBeLessThanOrEqual(16_384);
    expect(JSON.stringify(failure).length).toBeLessThan(100_000);
  }
  expect(stored(loop).message).toContain("an error that is named above");
  expect(stored(new AggregateError(members(300, ""))).message.match(/member \d+\./g)).toHaveLength(300);
  expect(stored(new AggregateError(members(50, long))).message.match(/member \d+\./g)).toHaveLength(50);
  expect(stored(new AggregateError(members(2000, ""))).message).toMatch(/^2,000 errors: member 0\..*and [\d,]+ more$/);
  const unreadable = Object.defineProperty(new Error("outer"), "cause", { get: () => JSON.parse("{") });
  expect(stored(unreadable).message).toContain("outer");
});

test("no secret of a URL or a request is stored", async () => {
  const token = "Zx81kQ77pLm20aBc";
  const url = `https://ann:${token}@service.invalid/api/${token}?key=${token}`;
  const request = new (class ClientRequest {
    path = `/${token}`;
  })();
  for (const thrown of [
    await fetch(url).catch((error) => error),
    await fetch(`service.invalid/api/${token}`).catch((error) => error),
    causedBy(Object.assign(new Error(`GET ${url} failed`), { url })),
    causedBy({ status: 500, request, token, config: { headers: { "x-team": token } } }),
    causedBy(new URL(url.replace(/ann.*@/, ""))),
    new AggregateError([url]),
  ])
    expect(JSON.stringify(stored(thrown))).not.toContain(token);
});
