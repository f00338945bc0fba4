import { join } from "node:path";
import { expect, test } from "vitest";
import { expectedOutput, randomRecipe, signalValue } from "../../sim/faults/recipe.ts";
import { SeededRandom } from "../../sim/random.ts";
import { isWholeRow } from "../../src/store/row-codec.ts";
import { openStore } from "../../src/store/store.ts";
import { toJson } from "../../src/values/json.ts";
import { describeStores, slow } from "../support/needs.ts";
import { jsonLines, project, root } from "../support/project.ts";
import { runSagaScenario } from "../support/sagas.ts";
import { until } from "../support/until.ts";

const inputs = [1, 2, 3, 4, 5, 6];

/** The tasks with a stored result, as "run task", where a task of a map counts only once the whole map has one. */
async function storedTasks(store) {
  const stored = new Set();
  for (const run of await store.history.runs({}, 10_000)) {
    const { steps } = await store.runs.graph(run.graph);
    for (const { step, part, state } of await store.history.tasks(run.key, 0)) {
      if (isWholeRow({ part }) && ["done", "skipped", "fallback"].includes(state))
        stored.add(`${run.id} ${steps[step].name}`);
    }
  }
  return stored;
}

describeStores("SIGKILL at random points of random graphs", (location) => {
  async function killAndResume(number) {
    const random = new SeededRandom(number + (location() ? 100 : 0));
    const recipe = randomRecipe(random, "w", {
      longLived: number > 1,
      atMostOnce: false,
      breakable: false,
      stepsMax: 14,
    });
    const p = project(
      `import { buildWorkflow } from ${JSON.stringify(join(root, "sim/faults/build.ts"))};
      export default buildWorkflow(workflow, ${JSON.stringify(recipe)}, { isBroken: () => false, sleepMs: 30,
        onStart: async (ctx, task) => { note(ctx.runId, task); await sleep(ctx.idempotencyKey.charCodeAt(0) % 20); } });`,
      { store: location() },
    );
    const client = await p.connect();
    const store = await openStore(p.store);
    const start = () => p.spawn(["run", "flow.ts", "--id", "job", "--inputs", "-"], { stdin: inputs.join("\n") });
    const signalAll = async () => {
      for (const [index, { kind }] of recipe.steps.entries()) {
        for (const item of kind === "signal" ? inputs.keys() : [])
          await client
            .run("w", `job/${item}`)
            .signal(`p${index}`, signalValue)
            .catch(() => {});
      }
    };

    let [stored, seen] = [new Set(), 0];
    const expectNoRepeat = () =>
      expect(
        p
          .journal()
          .slice(seen)
          .filter((line) => stored.has(line)),
      ).toEqual([]);
    for (let kills = 0; kills < 4; kills++) {
      const cli = start();
      // The first kill may land anywhere in the start-up. The others land among the tasks, or once the runs stand still
      // because they wait for signals.
      const killAtLine = seen + random.between(1, 12);
      let killAt = performance.now() + (kills === 0 ? random.between(100, 900) : 4000);
      let lineCount = -1;
      await until("the kill point", () => {
        const { length } = p.journal();
        if (kills > 0 && length > lineCount && cli.stderr.includes("Run job"))
          [lineCount, killAt] = [length, performance.now() + 500];
        return length >= killAtLine || performance.now() > killAt || cli.child.exitCode !== null;
      });
      await cli.kill();
      expectNoRepeat();
      // A worker outlives its engine by a moment, and only ever to run tasks that are not stored.
      [stored, seen] = [await storedTasks(store), p.journal().length];
      await signalAll();
    }
    const last = start();
    await last.says("Run job");
    await signalAll();
    const { code, stdout, stderr } = await last.ended;
    expect(code, stderr).toBe(0);
    expectNoRepeat();
    expect(jsonLines(stdout)).toEqual(
      inputs.map((input, item) => ({ item, output: JSON.parse(toJson(expectedOutput(recipe, input))) })),
    );
    const heals = (await store.history.decisions(100)).filter(({ kind }) => kind === "heal");
    expect(heals.filter(({ text }) => !text.includes("has exited"))).toEqual([]);
    await store.close();
  }

  const title = "seed %i resumes, repeats no stored task and gives the sequential result";
  test.each([1])(title, killAndResume);
  test.each([2, 3])(title, slow, killAndResume);

  test("each effect is undone or shown as owed, also through timeouts, cancels and prunes", slow, async () => {
    expect((await runSagaScenario(105, location(), 3)).undone).toBeGreaterThan(0);
  });
});
