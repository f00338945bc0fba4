// Transcript tests. A transcript is a text file in which each line that starts with "> " is a command, and the lines
// below it are what the code under test answers. Lines that start with "#" are comments. After a deliberate change in
// behaviour, `npx vitest run FILE --update` rewrites the answers, and the change shows as a readable diff.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";

/**
 * Declares one test for each `.txt` file in `folder`. `start` is called once for each file, and returns a function that
 * takes the words of a command and returns the lines of its answer.
 */
export function testTranscripts(folder, start) {
  const files = readdirSync(folder).filter((name) => name.endsWith(".txt"));
  if (files.length === 0) throw new Error(`there are no transcripts in ${folder}`);
  test.each(files)("transcript %s", async (name) => {
    const path = join(folder, name);
    const run = start();
    const lines = [];
    for (const line of readFileSync(path, "utf8").split("\n")) {
      if (line.startsWith("> ")) lines.push(line, ...(await run(line.slice(2).trim().split(/\s+/))));
      else if (line === "" || line.startsWith("#")) lines.push(line);
    }
    await expect(lines.join("\n")).toMatchFileSnapshot(path);
  });
}
