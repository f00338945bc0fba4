// `testRun`: its virtual clock, its fakes and its errors.
import { expect, test } from "vitest";
import { buildWorkflow } from "../../sim/faults/build.ts";
import { randomRecipe } from "../../sim/faults/generate.ts";
import { signalValue } from "../../sim/faults/recipe.ts";
import { evaluate } from "../../sim/faults/sequential.ts";
import { SeededRandom } from "../../sim/random.ts";
import { command, workflow } from "../../src/index.ts";
import { testRun } from "../../src/testing/index.ts";

const day = 86_400_000;

const trial = workflow("trial", (flow, input) => {
  const welcome = flow.task(
    "welcome",
    { input },
    command(() => ({ argv: ["no-such-mailer"] })),
    { undo: () => Promise.reject(new Error("real undo")) },
  );
  const week = flow.sleep("week", "7d", { after: [welcome] });
  return { welcome, paid: flow.signal("paid", { after: [week], timeout: "3d", fallback: () => false }) };
});
const tasks = { welcome: ({ input }) => `hello ${input}` };

async function timeline(options) {
  const seen = [];
  const observe = ({ atMs, task, undo, state }) =>
    state === "done" && seen.push(`${atMs / day} ${undo ? "undo " : ""}${task}`);
  return [await testRun(trial, "ann", { tasks, observe, ...options }).catch((error) => error.message), seen];
}

test("the clock jumps over sleeps and timeouts, and signals come at their times", async () => {
  expect(await timeline({ signals: { paid: true } })).toEqual([
    { welcome: "hello ann", paid: true },
    ["0 welcome", "7 week", "7 paid"],
  ]);
  expect((await timeline({ signals: [{ name: "paid", value: true, at: "9d" }] }))[1].at(-1)).toBe("9 paid");
  expect((await timeline({ signals: [{ name: "paid", value: true, at: "11d" }] }))[0].paid).toBe(false);
});

test("a cancel runs the undos, and a faked task's real undo stays out of it", async () => {
  expect(await timeline({ cancelAt: "2d" })).toEqual(["run test was cancelled", ["0 welcome", "2 undo welcome"]]);
});

test("a misspelled fake and an endless wait are errors", async () => {
  await expect(testRun(trial, "ann", { tasks: { welcom: () => {} } })).rejects.toThrow(
    'there is no task "welcom"; did you mean "welcome"?',
  );
  await expect(testRun(trial, "ann", { tasks: { welcome: "hi" } })).rejects.toThrow(
    'the fake of "welcome" must be a function',
  );
  await expect(testRun(workflow("w", (flow) => flow.signal("go")))).rejects.toThrow(
    'would wait for ever for the signal "go"',
  );
  await expect(testRun(trial, "ann")).rejects.toThrow("no-such-mailer was not found");
});

test("random workflows give what a sequential program does", async () => {
  for (let seed = 0; seed < 100; seed++) {
    const recipe = randomRecipe(new SeededRandom(seed), "w", {
      longLived: true,
      atMostOnce: true,
      breakable: false,
      stepsMax: 8,
    });
    const flow = buildWorkflow(workflow, recipe, { onStart() {}, isBroken: () => false, sleepMs: day });
    const signals = recipe.steps.flatMap(({ kind }, index) =>
      kind === "signal" ? [{ name: `w/p${index}`, value: signalValue }] : [],
    );
    expect(await testRun(flow, seed, { signals }), `seed ${seed}`).toEqual(evaluate(recipe, seed).output);
  }
});
