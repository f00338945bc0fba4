// The program of a thread or a forked process whose own file is TypeScript. `children.ts` starts it with that file as the
// first argument, and the file then sees the arguments that it would have seen had Node started it.
import { installLoader } from "./loader.ts";

process.argv.splice(1, 1);
await installLoader().runMain(process.argv[1]!);
