// Runs a random workflow with many undos on a real node, and kills the node at random points. Meanwhile tasks time out,
// and runs fail, are cancelled and are pruned. The tasks write their effects to a journal, and the scenario checks
// against that journal that each effect is undone or shown as owed. kill.test.ts and sagas.soak.ts call it.
import { join } from "node:path";
import { expect } from "vitest";
import { EffectLog } from "../../sim/faults/effect-log.ts";
import { randomRecipe } from "../../sim/faults/generate.ts";
import { signalNames, signalValue } from "../../sim/faults/recipe.ts";
import { MessageSender } from "../../sim/faults/sender.ts";
import { evaluate } from "../../sim/faults/sequential.ts";
import { SeededRandom } from "../../sim/random.ts";
import { openStore } from "../../src/store/store.ts";
import { project, root } from "./project.ts";
import { until } from "./until.ts";

const inputs = [0, 1, 2, 3, 4, 5];

/** Until the test releases "no-faults", breakable tasks usually throw and some attempts never end. */
const sourceOf = (recipe) => `import { buildWorkflow } from ${JSON.stringify(join(root, "sim/faults/build.ts"))};
const pseudoRandom = (ctx) => ctx.idempotencyKey.charCodeAt(ctx.attempt % 16);
const lastOn = (name) => fs.readFileSync(here + "/journal", "utf8").split("\\n").findLast((line) => line.includes(" " + name + " "));
export default buildWorkflow(workflow, ${JSON.stringify(recipe)}, {
  sleepMs: 30, timeoutMs: 1000, receiveTimeoutMs: 1000, isBroken: () => !released("no-faults") && Math.random() < 0.6, onStart: () => {},
  beforeReturn: (ctx) => (pseudoRandom(ctx) % 11 === 0 && !released("no-faults") ? new Promise(() => {}) : sleep(pseudoRandom(ctx))),
  effects: {
    open: (ctx, task, effectId, mayStay) => note("open", ctx.runId, task, effectId, ctx.idempotencyKey, mayStay),
    close: (ctx, task, effectId) => note("close", ctx.runId, task, effectId, ctx.idempotencyKey),
    isOpen: (input, task, effectId) => !!lastOn(["r/" + input, task, effectId].join(" "))?.startsWith("open"),
  },
});`;

function effectLogOf(journal) {
  const effects = new EffectLog();
  for (const [verb, run, task, effectId, key, mayStay] of journal.map((line) => line.split(" ")))
    effects[verb]({ run, task, effectId: Number(effectId), key, mayStay: mayStay === "true" });
  return effects;
}

/** An InputError only means that the run has changed since the test looked at it. */
const ignoreInputError = (error) => {
  if (error.name !== "InputError") throw error;
};

/** Returns how many effects were undone, and how many tasks a person had to settle. */
export async function runSagaScenario(seed: number, store: string | undefined, kills: number, blocks = false) {
  const random = new SeededRandom(seed);
  const features = {
    longLived: true,
    atMostOnce: true,
    breakable: true,
    saga: true,
    stepsMax: blocks ? 6 : 10,
    blocks,
  };
  const recipe = randomRecipe(random, "w", features);
  const p = project(sourceOf(recipe), { store });
  p.write("journal", "");
  let node = await p.node();
  const client = await p.connect();
  const runs = new Set(await client.startMany("w", inputs, { id: "r" }));
  const reader = await openStore(p.store);
  const sender = new MessageSender(reader, random);
  const signals = signalNames(recipe);
  const acknowledged = new Set();
  const repeatCounts = new Map();
  let settled = 0;

  const handleRun = async (run, hasFaults) => {
    const { state, unsettled, endedAt } = await run.status();
    if (state === "completed") {
      const output = await run.result();
      const expected = evaluate(recipe, Number(run.id.slice(2)), output, true);
      expect(output).toEqual(expected.output);
      // The journal does not say which undos are owed, so it can only show that no effect is missing.
      effectLogOf(p.journal()).checkCompleted(run.id, expected.effects, () => blocks);
      return runs.delete(run);
    }
    for (const name of endedAt ? [] : signals.filter((one) => !acknowledged.has(run.id + one))) {
      // A signal is refused if its branch or its race has taken another body.
      await run.signal(name, signalValue).then(() => acknowledged.add(run.id + name), ignoreInputError);
    }
    if (!endedAt && blocks) await sender.answer((await reader.runs.get([run.id]))[0], hasFaults);
    if (!endedAt && hasFaults && random.chance(0.03)) return run.cancel();
    if (!endedAt && state !== "in-doubt") return;
    const [first] = unsettled;
    const owner = first && client.run((await reader.runs.get([first.run]))[0].workflow, first.run);
    if (endedAt) effectLogOf(p.journal()).check(run.id, unsettled);
    if (!first) return run.retry();
    settled++;
    // A race's loser, or an element with a fallback, may hold a task that always throws. No repeat can settle it, and it
    // has had no effect. Once the faults are over, such a task is known by throwing again when it is repeated.
    const name = `${first.run} ${first.task}`;
    const hasThrown = !endedAt || / fails /.test(first.cause);
    const repeats = !hasFaults && hasThrown ? (repeatCounts.get(name) ?? 0) + 1 : 0;
    repeatCounts.set(name, repeats);
    const decision = first.repeatable && repeats % 3 < 2 ? "repeat" : "dismiss";
    await owner.retry(first.kind === "failed-undo" ? {} : { [decision]: first.task });
    // A child is settled apart from its parent, so the parent must not be judged until the child has ended again.
    if (endedAt) await until(`${first.run} to end`, async () => (await owner.status()).endedAt);
  };
  const handleRuns = async (hasFaults) => {
    for (const run of runs) await handleRun(run, hasFaults).catch(ignoreInputError);
  };

  // The faults go on for longer if nothing has been undone yet.
  for (let kill = 0; kill < (p.journal("close").length > 0 ? kills : 4 * kills); kill++) {
    const [lines, deadline] = [p.journal().length + random.between(3, 25), performance.now() + 2500];
    await until("the kill point", async () => {
      await handleRuns(true);
      return p.journal().length >= lines || performance.now() > deadline;
    });
    await node.kill();
    if (random.chance(0.4)) await pruneFailed();
    node = await p.node();
  }
  p.release("no-faults");
  await until("all runs to complete", () => handleRuns(false).then(() => runs.size === 0)).catch(async (error) => {
    for (const { id } of runs) error.message += `\n${(await p.cli(["why", id])).stdout}`;
    throw error;
  });
  await reader.close();
  return { undone: p.journal("close").length, settled };

  async function pruneFailed() {
    await p.json(["prune", "--older-than", "0s", "--state", "failed"]);
    for (const run of runs) {
      if (await run.status().catch(ignoreInputError)) continue;
      expect(effectLogOf(p.journal()).listOpen(run.id), `what ${run.id} had done when it was pruned`).toEqual([]);
      runs.delete(run);
    }
  }
}
