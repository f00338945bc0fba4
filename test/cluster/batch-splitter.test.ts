import { expect, test } from "vitest";
import { BatchSplitter } from "../../src/runs/batch-splitter.ts";
import { decodeOutcomeBody, encodeOutcomeBody } from "../../src/workflow/attempt.ts";

const done = (value) => ({ outcome: { kind: "done" }, value: Buffer.from(value), ms: 1 });
const attempt = (run, value) => ({ job: { run }, result: done(value) });
const event = (run, id, value) => ({
  run,
  id,
  type: "outcome",
  body: encodeOutcomeBody(Buffer.from("work"), done(value)),
});
const resultsOf = ({ finished, events }) => [
  ...finished.map(({ result }) => result),
  ...events.map(({ body }) => decodeOutcomeBody(body).result),
];
const hasBadValue = (input) => resultsOf(input).some(({ value }) => String(value) === "bad");

/** Returns the inputs that the store took, or undefined if the splitter gave up. */
function send(first, refuses) {
  const splitter = new BatchSplitter();
  const stored = [];
  for (let input = { logs: [], finished: [], events: [], ...first }; input; input = splitter.next()) {
    if (!refuses(input)) {
      splitter.recordStored(input);
      stored.push(input);
    } else if (!splitter.recordRefused(input, "no")) return undefined;
  }
  return stored;
}

test("a batch that is only too large is stored whole and in order", () => {
  const finished = [1, 1, 1, 2, 3].map((run, at) => attempt(run, `v${at}`));
  const stored = send({ finished }, (input) => input.finished.length > 2);
  expect(stored.flatMap((input) => input.finished)).toEqual(finished);
  expect(stored.filter(({ refusal }) => refusal)).toEqual([]);
});

test("a refused result becomes a failure with an unknown outcome, also when another node sent it", () => {
  const input = {
    finished: [attempt(1, "bad"), attempt(2, "good")],
    events: [event(3, 1, "bad"), event(4, 2, "good")],
  };
  const outcomes = send(input, hasBadValue)
    .flatMap(resultsOf)
    .map(({ outcome }) => outcome);
  const unknown = { kind: "failed", final: true, unknown: true };
  expect(outcomes).toMatchObject([unknown, { kind: "done" }, unknown, { kind: "done" }]);
});

test("a result is kept when the store refuses only the changes that it causes", () => {
  const finished = [attempt(1, "good")];
  expect(send({ finished }, ({ refusal }) => !refusal)).toMatchObject([{ finished, refusal: { action: "fail" } }]);
});

test("an event is not sent after its run has been stepped without it, since the step may have deleted it", () => {
  const input = { finished: [attempt(1, "good")], events: [event(1, 1, "good"), event(2, 2, "good")] };
  const stored = send(input, (part) => resultsOf(part).length > 2);
  expect(stored.map(({ events }) => events.map(({ id }) => id))).toEqual([[], [2]]);
});

test("the splitter gives up on a store that refuses everything", () => {
  for (const input of [{}, { finished: [attempt(1, "good")] }, { logs: [{ text: "line" }] }])
    expect(send(input, () => true)).toBeUndefined();
});
