// The baseline of `npm run bench:commands`. It prints how many commands it ran in a second.
import { execFile } from "node:child_process";
import { promisify } from "node:util";

const count = Number(process.argv[2]);
const execute = promisify(execFile);
let next = 0;

async function work() {
  while (next < count) await execute("echo", [String(next++)]);
}

const began = performance.now();
await Promise.all([work(), work(), work(), work()]);
console.log((1000 * count) / (performance.now() - began));
