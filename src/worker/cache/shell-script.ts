// Splits the text of a shell's script into commands and words, for command-words.ts. It follows quotes, variables and
// substitutions, and accepts any text. It need not be exact, because a word too many only costs a look at the disk.

export interface ShellWord {
  text: string;
  /** The word has a wildcard outside quotes. */
  isPattern?: boolean;
}

/** What the splitter knows of one level of `$(…)`, backticks or parentheses. */
interface Level {
  closer: string;
  command: ShellWord[];
  /** The word so far. A NUL stands for a part whose value is not known. */
  word?: ShellWord;
  isQuoted?: boolean;
}

const token = /\\[^]|\$\(|\$\{[^{}$`]*\}|\$(?:[A-Za-z_]\w*|[\d@*#?!$])|[<>]+[&|]?|[\w./-]+|[^]/y;

/** Yields each command before it reads on, so `valueOf` can answer with what an earlier command has assigned. */
export function* splitScript(script: string, valueOf: (name: string) => string | undefined): Generator<ShellWord[]> {
  const levels: Level[] = [{ closer: "", command: [] }];
  for (let at = 0; at < script.length;) {
    const level = levels.at(-1)!;
    token.lastIndex = at;
    const text = token.exec(script)![0];
    const skipTo = (end: string): string => {
      const found = script.indexOf(end, at);
      const skipped = script.slice(at, found < 0 ? undefined : found);
      at += skipped.length;
      return skipped;
    };
    at += text.length;
    if (text === level.closer && !level.isQuoted) yield endCommand(levels.pop()!);
    else if (text === "$(" || text === "`") {
      append(level, "\0");
      levels.push({ closer: text === "`" ? text : ")", command: [] });
    } else if (text === '"') level.isQuoted = !level.isQuoted;
    else if (/^\\./s.test(text)) append(level, text === "\\\n" ? "" : text[1]!);
    else if (/^\$./s.test(text)) appendVariable(level, text, valueOf);
    else if (level.isQuoted) append(level, text);
    else if (text === "'") {
      append(level, skipTo("'"));
      at++;
    } else if (text === "#" && !level.word) skipTo("\n");
    else if (/^[|&;()\n]/.test(text)) {
      yield endCommand(level);
      if (text === "(") levels.push({ closer: ")", command: [] });
    } else addPlain(level, text === "~" && !level.word ? (valueOf("HOME") ?? text) : text);
  }
  for (const level of levels) yield endCommand(level);
}

function addPlain(level: Level, text: string): void {
  if (!/^[\s<>]/.test(text)) return append(level, text, text === "*" || text === "?");
  endWord(level);
  if (text.trim()) level.command.push({ text: text.startsWith(">>") ? ">>" : text[0]! });
}

function appendVariable(level: Level, text: string, valueOf: (name: string) => string | undefined): void {
  const [, name, fallback] = /^\$\{?(\w+)(?::?[-=]([^]*))?\}?$/.exec(text.replace(/\}$/, "")) ?? [];
  const value = (name && valueOf(name)) ?? fallback ?? "\0";
  // Outside quotes, the shell splits a value into words.
  (level.isQuoted ? [value] : value.split(/\s+/)).forEach((part, index) => {
    if (index > 0) endWord(level);
    append(level, part);
  });
}

function append(level: Level, text: string, isWildcard = false): void {
  if (!text) return;
  level.word ??= { text: "" };
  level.word.text += text;
  level.word.isPattern ||= isWildcard;
}

/** An unknown part becomes a wildcard if the rest of the word says enough, as in `data/$name.txt`. */
function endWord(level: Level): void {
  const { word } = level;
  level.word = undefined;
  if (!word) return;
  const isTelling = /\w/.test(word.text) && /[./]/.test(word.text) && !word.text.includes("=");
  level.command.push(isTelling ? { ...word, text: word.text.replace(/\0+/g, "*") } : word);
}

function endCommand(level: Level): ShellWord[] {
  endWord(level);
  return level.command.splice(0);
}
