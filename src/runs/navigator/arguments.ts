import { elementPart, inlineBytesMax, WHOLE } from "../../store/records.ts";
import { decode, encode, type Encoded } from "../../values/codec.ts";
import { InputError } from "../../values/errors.ts";
import { limits } from "../../values/limits.ts";
import { pick, type Path } from "../../values/path.ts";
import { expected } from "../../values/units.ts";
import { assemble, refsOf, type Ref, type Shape } from "../../workflow/graph.ts";
import { encodePointer, type Pointer } from "../../workflow/ticket.ts";
import { cellOf, stepOf, trackOf, type Run, type Turn } from "./run.ts";

/** A job's arguments as they are collected: small values themselves, and pointers to large ones. */
export class Arguments {
  readonly list: Buffer[] = [];
  fetchBytes = 0;

  add(value: Encoded): this {
    this.list.push(value);
    return this;
  }

  point(pointer: Pointer, bytes: number): this {
    this.fetchBytes += bytes;
    return this.add(encodePointer(pointer));
  }

  stored(run: Run, step: number, part: number, path: Path = []): this {
    const { size, value, round } = cellOf(run, step, part)!;
    if (size > inlineBytesMax) return this.point({ step, part, round, path }, size);
    return this.add(path.length === 0 ? value! : encode(pick(decode(value!), path)));
  }

  /**
   * An element of the step's list, or a batch of them. The list must be at hand. A large one is stored by itself, or
   * each task would have to read the whole list.
   */
  element(turn: Turn, step: number, part: number): this {
    const { batch } = stepOf(turn.run, step);
    const items = trackOf(turn.run, step).items!;
    return this.own(turn, step, part, encode(batch ? items.slice(part * batch, (part + 1) * batch) : items[part]));
  }

  /** A value that was made for this task alone: its element, or the input of its call. */
  own(turn: Turn, step: number, part: number, value: Encoded): this {
    if (value.length <= inlineBytesMax) return this.add(value);
    const { run, changes } = turn;
    changes.blobs.push({ run: run.key, step, part: elementPart(part), value });
    turn.room -= value.length;
    const round = cellOf(run, stepOf(run, step).list?.step ?? step, WHOLE)?.round ?? 0;
    return this.point({ step, part: elementPart(part), round, path: [] }, value.length);
  }

  copy(): Arguments {
    const copy = new Arguments();
    copy.list.push(...this.list);
    copy.fetchBytes = this.fetchBytes;
    return copy;
  }
}

export function needsOf(run: Run, step: number): Arguments {
  const args = new Arguments();
  for (const [, ref] of stepOf(run, step).needs) args.stored(run, ref.step, WHOLE, ref.path);
  return args;
}

/** Whether the value is in memory. If it is not, it is asked for. */
export function atHand({ run, wants }: Turn, step: number, part: number): boolean {
  if (cellOf(run, step, part)!.value) return true;
  wants.push({ run: run.key, step, part });
  return false;
}

export function allAtHand(turn: Turn, refs: readonly Ref[]): boolean {
  return refs.filter((ref) => !atHand(turn, ref.step, WHOLE)).length === 0;
}

export function read(run: Run, { step, path }: Ref): unknown {
  return pick(decode(cellOf(run, step, WHOLE)!.value!), path);
}

/** The value that the handles stand for, or undefined if some of it had to be asked for. */
export function encodeShape(turn: Turn, shape: Shape, what: string): Encoded | undefined {
  if (!allAtHand(turn, refsOf(shape))) return undefined;
  if ("ref" in shape && shape.ref.path.length === 0) return cellOf(turn.run, shape.ref.step, WHOLE)!.value;
  const decoded = new Map<number, unknown>();
  const valueOf = ({ step, path }: Ref): unknown => {
    if (!decoded.has(step)) decoded.set(step, read(turn.run, { step, path: [] }));
    return pick(decoded.get(step), path);
  };
  return encode(assemble(shape, valueOf), what);
}

export function asList(stepName: string, items: unknown): unknown[] {
  if (!Array.isArray(items)) throw expected(`the list of "${stepName}"`, "an array", items);
  if (items.length <= limits.mapElements) return items;
  throw new InputError(`the list of "${stepName}" has ${items.length} elements; the most is ${limits.mapElements}`);
}

/** Decodes the step's list into its track. False if the list had to be asked for; throws if it is no list. */
export function listAtHand(turn: Turn, step: number): boolean {
  const { run } = turn;
  const track = trackOf(run, Math.abs(step));
  if (track.items) return true;
  const { list, name, batch = 1 } = stepOf(run, step);
  if (!atHand(turn, list!.step, WHOLE)) return false;
  const items = asList(name, read(run, list!));
  track.items = items;
  track.count = Math.ceil(items.length / batch);
  run.bytes += listBytes(run, step);
  return true;
}

export function dropList(run: Run, step: number): void {
  const track = trackOf(run, step);
  if (track.items) run.bytes -= listBytes(run, step);
  track.items = undefined;
}

function listBytes(run: Run, step: number): number {
  return 2 * cellOf(run, stepOf(run, step).list!.step, WHOLE)!.size;
}
