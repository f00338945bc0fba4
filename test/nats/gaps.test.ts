import { expect, test } from "vitest";
import { covers, gapIn, startOf } from "../../src/nats/gaps.ts";
import { jetstream } from "../../src/nats/index.ts";

const position = { stream: "S", created: "monday", sequence: 5, time: 1000 };
const state = { name: "S", created: "monday", first: 1, last: 20, firstTime: 900, isAllRead: false, deleted: [] };
const remade = { after: 0, gap: { message: expect.stringContaining("deleted and made again") } };
const restored = { afterTime: 1000, gap: { message: expect.stringContaining("lost its latest messages") } };

test.each([
  ["the message is still there", {}, 1000, { after: 5 }],
  ["the message has expired", { first: 9, firstTime: 2000 }, undefined, { after: 5 }],
  ["a restore changed the time of creation", { created: "friday" }, 1001, { after: 5 }],
  ["that happened, and the message is deleted", { created: "friday" }, undefined, { after: 5 }],
  ["a new stream is shorter", { created: "friday", last: 2, firstTime: 2000 }, undefined, remade],
  ["a new stream is longer", { created: "friday", firstTime: 2000 }, 2000, remade],
  ["a new stream has already lost that number", { created: "friday", first: 9, firstTime: 2000 }, undefined, remade],
  ["the stream has lost its end", { last: 3 }, undefined, restored],
  ["it has then used the number again", {}, 3000, restored],
  ["the source names another stream", { name: "T" }, 1000, { after: 0, gap: { message: expect.any(String) } }],
])("where to continue if %s", (_, changes, storedTime, start) => {
  expect(startOf(position, { ...state, ...changes }, storedTime)).toEqual(start);
});

test("skipped numbers are a gap only if their messages are gone, or all messages are read", () => {
  expect(gapIn(6, 9, { ...state, deleted: [5, 10] }, "a")).toBeUndefined();
  expect(gapIn(6, 5, { ...state, isAllRead: true }, undefined)).toBeUndefined();
  expect(gapIn(6, 9, { ...state, isAllRead: true }, undefined)?.missing).toBe(4);
  expect(gapIn(6, 9, { ...state, first: 7, deleted: [9, 10] }, "a")).toEqual({
    message:
      "2 messages of the stream S (among numbers 6 to 9) were deleted, purged or expired before being read, and may have had the subject a",
  });
  expect(gapIn(6, 9, { ...state, deleted: undefined }, "a")?.message).toContain("may be among them");
});

test.each([
  ["a.>", "a.*.b", true],
  ["a.*", "a.b", true],
  ["a.*", "a.>", false],
  ["a.b", "a.*", false],
  ["a.>", "a", false],
  ["a", "a.b", false],
])("whether %s covers %s", (filter, pattern, expected) => {
  expect(covers(filter, pattern)).toBe(expected);
});

test.each([
  [{}, "jetstream: stream must be"],
  [{ stream: "a.b" }, "jetstream: stream must be"],
  [{ stream: "S", subject: "a.>.b" }, "jetstream: subject must be"],
  [{ stream: "S", decode: "toString" }, "jetstream: decode must be"],
  [{ stream: "S", subjects: "a" }, "subjects"],
  [{ stream: "S", servers: "http://me:s3cret@host" }, /^the NATS server must be a URL(?!.*s3cret)/],
  [{ stream: "S", servers: ["nats://me:s3cret@host"] }, /servers must be text(?!.*s3cret)/],
])("jetstream(%j) is refused", (options, message) => {
  expect(() => jetstream(options)).toThrow(message);
});
