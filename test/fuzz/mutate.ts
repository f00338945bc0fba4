import type { SeededRandom } from "../../sim/random.ts";

/** Pieces of text that often break parsers. */
const words = [
  ...[..."\n\r\t ,;|\"'\\/:.-+*#?%&=@<>[]{}09e", "\r\n", "\0", "\ufeff", "\u2028", "\u001b[2J", "é", "😀"],
  ...["__proto__", "constructor", "1e999", "NaN", "&amp;", "&#0;", "<!--", "<![CDATA[", "\\ud800", "%zz"],
];
const values = [
  ...["null", "true", "0", "-0", "-1", "0.5", "1e18", "1e308", "1e-300", "1e999", "4294967296", "9007199254740993"],
  ...['""', '"a"', '"__proto__"', '"toString"', "[]", "{}", "[null]", "[[]]", '{"toString":1}'],
];
const integers = [0, 1, 3, 4, 5, 0x7fffffff, 0xffffffff];

/** Long enough that work which grows with the square of the input takes seconds. */
const longBytes = 200_000;

type Mutation = (input: Buffer, at: number, random: SeededRandom) => Buffer;

const splice = (input: Buffer, at: number, count: number, put: Buffer | string = ""): Buffer =>
  Buffer.concat([input.subarray(0, at), Buffer.from(put), input.subarray(at + count)]);

const small: Mutation[] = [
  (input, at, random) => splice(input, at, 1, Buffer.of(random.between(0, 255))),
  (input, at, random) => splice(input, at, random.between(1, 12)),
  (input, at) => input.subarray(0, at),
  (input, at, random) => splice(input, at, random.between(0, 1), random.pick(words)),
  (input, at, random) => splice(input, at, 1, String(random.between(0, 99))),
  (input, at, random) =>
    splice(input, random.between(0, input.length), 0, input.subarray(at, at + random.between(1, 60))),
  (input, at, random) => splice(input, at, 4, Buffer.from(Uint32Array.of(random.pick(integers)).buffer)),
];

/** Keeps JSON and XML well formed, so that the input gets past the parser to the code that reads its fields. */
const swapValue: Mutation = (input, _, random) => {
  const found = [...input.toString("latin1").matchAll(/"[^"]{0,99}"|-?\d[\d.]*|\[[^[\]]{0,99}\]|\{[^{}]{0,99}\}/g)];
  if (found.length === 0) return input;
  const { index, 0: old } = random.pick(found);
  const leaves = [...input.toString("latin1").matchAll(/(?<=:\s?)-?\d[\d.]*/g)];
  if (leaves.length > 0 && random.chance(0.5)) {
    const leaf = random.pick(leaves);
    return splice(input, leaf.index, leaf[0].length, random.pick(values));
  }
  return splice(input, index, old.length, random.pick([random.pick(values), random.pick(found)[0]]));
};

const stretch: Mutation = (input, at, random) => {
  const piece = random.chance(0.5) ? random.pick(words) : input.subarray(at, at + random.pick([1, 1, 2, 5, 20]));
  return piece.length === 0
    ? input
    : splice(input, at, 0, Buffer.alloc(longBytes - (longBytes % Buffer.byteLength(piece)), piece));
};

/** A sample with up to three things wrong with it, and now and then a part that is repeated at great length. */
export function mutate(sample: Buffer, random: SeededRandom): Buffer {
  const mutations = Array.from({ length: random.pick([1, 1, 2, 3]) }, () =>
    random.chance(0.3) ? swapValue : random.pick(small),
  );
  if (random.chance(0.04)) mutations.splice(random.between(0, 1), Infinity, stretch);
  return mutations.reduce((input, mutation) => mutation(input, random.between(0, input.length), random), sample);
}
