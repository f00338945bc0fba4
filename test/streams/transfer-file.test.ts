import { closeSync, fstatSync, openSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { Random } from "../../dist/planner/random.js";
import { openScratchFile } from "../../dist/worker/scratch-file.js";
import { transferBytes, TransferReader, TransferWriter } from "../../dist/worker/transfer-file.js";

const { min } = transferBytes;

function ends(fd = openScratchFile()) {
  const writer = new TransferWriter(fd, 8 * min);
  onTestFinished(() => {
    writer.close();
    closeSync(fd);
    vi.useRealTimers();
  });
  return { writer, reader: new TransferReader(fd), size: () => fstatSync(fd).size };
}

test("blobs come back unchanged however far the reader lags, and the file stays bounded", () => {
  const { writer, reader, size } = ends();
  const random = new Random(1);
  const unread = [];
  const counts = { read: 0, refused: 0 };
  for (let round = 0; round < 600; round++) {
    if (unread.length > 0 && random.below(2) === 0) {
      const [places, blobs] = unread.shift();
      expect(reader.read(places).map((blob, at) => blob.equals(blobs[at]))).toEqual([true, true, true]);
      counts.read++;
      continue;
    }
    const blobs = [min + random.below(2 * min), 0, random.below(9)].map((bytes, at) => Buffer.alloc(bytes, round + at));
    const places = writer.write(blobs);
    if (places) unread.push([places, blobs]);
    else counts.refused++;
  }
  expect(counts.read).toBeGreaterThan(200);
  expect(counts.refused).toBeGreaterThan(0);
  expect(size()).toBeLessThanOrEqual(8 * min + 8);
});

test("small blobs, those that are larger than the file, and all that cannot be written take the pipe", () => {
  const { writer } = ends();
  expect(writer.write([Buffer.alloc(min - 1)])).toBeUndefined();
  expect(writer.write([Buffer.alloc(8 * min + 1)])).toBeUndefined();
  expect(ends(openSync(import.meta.filename, "r")).writer.write([Buffer.alloc(min)])).toBeUndefined();
});

test("an idle file gives its space back, but not before it has been read", () => {
  vi.useFakeTimers();
  const { writer, reader, size } = ends();
  for (const fill of [1, 2]) {
    const blob = Buffer.alloc(min, fill);
    const places = writer.write([blob]);
    vi.advanceTimersByTime(10_000);
    expect(reader.read(places)[0].equals(blob)).toBe(true);
    vi.advanceTimersByTime(10_000);
    expect(size()).toBe(8);
  }
});
