// Measures and cuts text by the columns that it takes in a terminal, where a Chinese character or an emoji takes two
// and an accent takes none. The tables and the status line in terminal.ts use this.
import { createRequire } from "node:module";
import type stringWidth from "string-width";

// string-width takes about 40 ms to load, so it loads only for text that may not have one column for each character.
const require = createRequire(import.meta.url);
/** Whether the text has only printable ASCII characters and "…", each of which takes one column. */
const isNarrow = (text: string): boolean => /^[ -~…]*$/.test(text);

export function textWidth(text: string): number {
  return isNarrow(text) ? text.length : (require("string-width") as { default: typeof stringWidth }).default(text);
}

/** The longest start of the text that fits the columns. It ends between two characters as a reader sees them. */
export function cutToWidth(text: string, columns: number): string {
  if (isNarrow(text)) return text.slice(0, columns);
  let width = 0;
  for (const { segment, index } of new Intl.Segmenter().segment(text))
    if ((width += textWidth(segment)) > columns) return text.slice(0, index);
  return text;
}
