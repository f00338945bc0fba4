// Lists of rows in PostgreSQL's binary format, as COPY has it. Parsing JSON would take a quarter of a commit.

const oids = { boolean: 16, bytea: 17, bigint: 20, integer: 23, text: 25, float8: 701 };
/** The server knows the type of the elements from the parameter's, and only needs one that is plausible. */
const recordOid = 2249;

type Value = boolean | Buffer | number | string | undefined;

/** By name: a column's type, and its value in a row. Undefined is NULL. */
export type Columns<Row> = Record<string, readonly [type: keyof typeof oids, of: (row: Row) => Value]>;

/** What follows `CREATE TYPE name AS`. */
export function declare(columns: Columns<never>): string {
  return `(${Object.entries(columns)
    .map(([name, [type]]) => `${name} ${type}`)
    .join(", ")})`;
}

class Writer {
  at = 0;
  bytes: Buffer;
  view: DataView;

  constructor(size: number) {
    this.bytes = Buffer.allocUnsafe(size);
    this.view = new DataView(this.bytes.buffer, this.bytes.byteOffset, size);
  }

  makeRoom(size: number): void {
    if (this.at + size <= this.bytes.length) return;
    const larger = new Writer(Math.max(2 * this.bytes.length, this.at + size));
    this.bytes.copy(larger.bytes, 0, 0, this.at);
    [this.bytes, this.view] = [larger.bytes, larger.view];
  }

  int(value: number): void {
    this.view.setInt32(this.at, value);
    this.at += 4;
  }

  field(oid: number, value: Value): void {
    this.makeRoom(16 + (typeof value === "string" ? 3 * value.length : typeof value === "object" ? value.length : 0));
    this.int(oid);
    if (value === undefined) return this.int(-1);
    const from = (this.at += 4);
    if (typeof value === "object") {
      this.bytes.set(value, from);
      this.at += value.length;
    } else if (typeof value === "string") this.at += this.bytes.write(value, from);
    else if (typeof value === "boolean") this.bytes[this.at++] = Number(value);
    else if (oid === oids.float8) this.at = this.bytes.writeDoubleBE(value, from);
    else {
      if (oid === oids.bigint) this.int(Math.floor(value / 2 ** 32));
      this.int(value);
    }
    this.view.setInt32(from - 4, this.at - from);
  }
}

/** An array of the type that has these columns, or null if there are no rows. */
export function encodeRows<Row>(columns: Columns<Row>, rows: readonly Row[]): Buffer | null {
  if (rows.length === 0) return null;
  const fields = Object.values(columns).map(([type, of]) => ({ oid: oids[type], of }));
  const writer = new Writer(32 + rows.length * (64 + 16 * fields.length));
  // One dimension, no NULL, the elements' type, their number and the first index.
  for (const word of [1, 0, recordOid, rows.length, 1]) writer.int(word);
  for (const row of rows) {
    writer.makeRoom(8);
    const from = (writer.at += 4);
    writer.int(fields.length);
    for (let at = 0; at < fields.length; at++) writer.field(fields[at]!.oid, fields[at]!.of(row));
    writer.view.setInt32(from - 4, writer.at - from);
  }
  return writer.bytes.subarray(0, writer.at);
}
