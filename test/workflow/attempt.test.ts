// Specs and outcomes are stored with the words of 0.1.0, whatever the code calls them.
import { expect, test } from "vitest";
import { UNDEFINED } from "../../src/values/codec.ts";
import { pack, unpack } from "../../src/values/pack.ts";
import * as attempt from "../../src/workflow/attempt.ts";

const precheck = { key: "k", cost: 2, selection: { skipped: [1], failed: [] } };
const unchanged = { strikes: 1, unsure: true, once: true, alone: true };

test.each([
  [{ mode: "precheck" }, { mode: "gate" }],
  [{ precheck }, { gate: precheck }],
  [
    { mode: "fallback", precheck },
    { mode: "fallback", gate: precheck },
  ],
  [unchanged, unchanged],
])("the spec %j is stored as %j", (spec, stored) => {
  expect(JSON.parse(unpack(attempt.encodeJobBody(spec, []))[0])).toEqual(stored);
  const decoded = attempt.decodeJobBody(pack([JSON.stringify(stored), "x"]));
  expect(decoded).toEqual({ spec, args: [Buffer.from("x")] });
  expect(JSON.parse(unpack(attempt.encodeJobBody(decoded.spec, []))[0])).toEqual(stored);
});

test.each([
  [
    { kind: "precheck", ...precheck },
    { kind: "gate", ...precheck },
  ],
  [
    { kind: "crashed", blame: "running" },
    { kind: "crashed", blame: "running" },
  ],
])("the outcome %j is stored as %j", (outcome, ending) => {
  const result = { outcome, value: UNDEFINED, ms: 3 };
  const body = attempt.encodeOutcomeBody(Buffer.from("job"), result);
  expect(JSON.parse(unpack(body)[1])).toEqual({ ending, ms: 3 });
  expect(attempt.decodeOutcomeBody(body)).toEqual({ jobBody: Buffer.from("job"), result });
});
