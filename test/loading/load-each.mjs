// Loads each file that the arguments name with Flyball's loader, and prints the `value` of each, or its error.
import { installLoader } from "../../dist/execute/loader/loader.js";

const values = [];
for (const file of process.argv.slice(2)) {
  try {
    values.push(await (await installLoader().import(file)).value);
  } catch (error) {
    values.push(String(error.stack));
  }
}
console.log(JSON.stringify(values));
