// Tests text against the lengths, patterns and formats in a schema's description (its JSON Schema), for `mismatches.ts`
// and the CSV reader. Where schema libraries disagree on what a keyword means, the text passes if any of them would
// accept it.
import { memoize } from "../memoize.ts";
import { plural } from "../units.ts";
import type { JsonSchema, TextCheck } from "./json-schema.ts";

/**
 * Longer text is not tested against patterns here. Some patterns in descriptions take quadratic time, although the
 * library's own test is quick.
 */
const patternTextCharsMax = 10_000;
const patternShownCharsMax = 80;

/** The formats that libraries test with a parser instead of a pattern. */
const formats = new Map<string | undefined, (text: string) => boolean>([
  ["uri", (text) => URL.canParse(text.trim())],
  ["ipv6", (text) => URL.canParse(`http://[${text.replace(/%.*/s, "")}]`)],
]);

/** Returns the reason if the schema is certain to refuse the text. Without `trustPatterns`, only lengths count. */
export function textMismatch(schema: JsonSchema, text: string, trustPatterns: boolean): string | undefined {
  // Flyball's keyword "x-checks" lists tests and changes (such as `trim`) in order, and replaces the standard keywords.
  for (const check of schema["x-checks"] ?? [schema as TextCheck]) {
    const { change, minLength = 0, maxLength = Infinity } = check;
    // Flyball cannot repeat this change, so it cannot know what the later tests would see.
    if (change === "other") return undefined;
    if (change) text = text[change]();
    // Libraries count either UTF-16 units or code points, and a code point takes one or two units.
    if (text.length < minLength) return `must have at least ${plural(minLength, "character")}`;
    if (text.length > maxLength && (text.length > 2 * maxLength || [...text].length > maxLength))
      return `must have at most ${plural(maxLength, "character")}`;
    if (trustPatterns && !matches(check, text)) return describeMismatch(check);
  }
  return undefined;
}

function matches({ pattern, flags, format }: TextCheck, text: string): boolean {
  if (text.length > patternTextCharsMax) return true;
  if (pattern === undefined) return formats.get(format)?.(text) ?? true;
  // A pattern with no flags may have been written with the `u` flag or without it, so both are tried.
  const regexes = (flags === undefined ? ["", "u"] : [flags]).flatMap((each) => compile(each)(pattern) ?? []);
  return regexes.length === 0 || regexes.some((regex) => text.search(regex) >= 0);
}

function describeMismatch({ pattern, flags = "", format }: TextCheck): string {
  const shown = pattern !== undefined && pattern.length <= patternShownCharsMax && `/${pattern}/${flags}`;
  if (format) return `does not match the schema's "${format}" format${shown ? `, ${shown}` : ""}`;
  return `does not match ${shown ? `the pattern ${shown}` : "the schema's pattern"}`;
}

/** Takes the flags and then the pattern, and compiles each pair once. An invalid pattern gives undefined. */
const compile = memoize((flags: string) =>
  memoize((pattern: string) => {
    try {
      return new RegExp(pattern, flags);
    } catch {
      return undefined;
    }
  }),
);
