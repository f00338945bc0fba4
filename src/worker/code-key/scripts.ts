// Finds the file of a function in the loader's own copy of the code. `inspector.ts` tries this first, because V8 names
// files only through its debugger, which takes 30 ms to start.
import { memoize } from "../../values/memoize.ts";
import type { CodeSnapshot, CompiledModule } from "../loader/snapshot.ts";

/** Both count from 0. The place is inside the function's text, at its parameters or its start. */
export interface FunctionPlace {
  lineNumber: number;
  columnNumber: number;
}

const lineStartsOf = memoize(({ code }: CompiledModule) => [
  0,
  ...Array.from(code.matchAll(/\n/g), ({ index }) => index + 1),
]);

/** Returns undefined unless exactly one module has the function's text at that place. */
export function findModuleWith(
  text: string,
  place: FunctionPlace,
  modules: CodeSnapshot["modules"],
): string | undefined {
  const matches = Object.entries(modules).filter(([, module]) => {
    if (module.format === "json" || !module.code.includes(text)) return false;
    const offset = (lineStartsOf(module)[place.lineNumber] ?? NaN) + place.columnNumber;
    const start = module.code.lastIndexOf(text, offset);
    return start >= 0 && offset < start + text.length;
  });
  return matches.length === 1 ? matches[0]![0] : undefined;
}
