// Runs the fault simulator on a range of seeds, and prints those that fail:
//   npx jiti sim/faults/main.ts FIRST_SEED COUNT [blocks]
import { Simulator } from "./simulator.ts";

const [first = 0, count = 1] = process.argv.slice(2, 4).map(Number);
const simulator = new Simulator();
for (let seed = first; seed < first + count; seed++) {
  await simulator.runSeed(seed, process.argv[4] === "blocks").catch((error: Error) => {
    console.log(count === 1 ? error : error.message.replace(/\s+/g, " ").slice(0, 200));
    process.exitCode = 1;
  });
}
console.log(`${count} seeds, ${simulator.steps} steps`, JSON.stringify(Object.fromEntries(simulator.counts)));
