// Replaces ranges of a source text without moving any line, so that source maps and stack traces stay right. `link.ts`
// and `commonjs.ts` use it.

export interface Edit {
  start: number;
  end: number;
  text: string;
}

/** The ranges must not overlap. Insertions at one place keep their order, and come before a replacement there. */
export function applyEdits(source: string, edits: Edit[]): string {
  let result = "";
  let copied = 0;
  for (const { start, end, text } of [...edits].sort((a, b) => a.start - b.start || a.end - b.end)) {
    result += source.slice(copied, start) + text + source.slice(start, end).replace(/[^\n]/g, "");
    copied = end;
  }
  return result + source.slice(copied);
}
