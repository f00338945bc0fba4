// The entry point for a thread or a forked process that user code starts on a TypeScript file. `children.ts` starts it
// with that file as the first argument, and the file then sees the arguments that it would see if Node had started it
// directly. The loader compiles the file and its imports as they are loaded.
import { installLoader } from "./loader.ts";

process.argv.splice(1, 1);
await installLoader().runMain(process.argv[1]!);
