// Loads each file that the arguments name with Flyball's loader, and prints the `value` of each, or its error.
import { installLoader } from "../../dist/worker/loader/loader.js";

const files = process.argv.slice(2);
const loader = installLoader();
loader.add(files);
const values = [];
for (const file of files) {
  try {
    values.push(await (await loader.import(file)).value);
  } catch (error) {
    values.push(String(error.stack));
  }
}
console.log(JSON.stringify(values));
