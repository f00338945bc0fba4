// Encodes lists of rows in PostgreSQL's binary format, for encode.ts. With JSON, parsing would take a quarter of a
// commit.

const oids = { boolean: 16, bytea: 17, bigint: 20, integer: 23, text: 25, float8: 701 };
/** The id (OID) of the generic type `record`. It is enough, because the server knows the parameter's exact type. */
const recordOid = 2249;

type FieldValue = boolean | Buffer | number | string | undefined;

/** For each column name: the column's type, and a function that gets its value from a row. Undefined means NULL. */
export type Columns<Row> = Record<string, readonly [type: keyof typeof oids, valueOf: (row: Row) => FieldValue]>;

/** Returns the list of fields that follows `CREATE TYPE name AS`. */
export function declareRowType(columns: Columns<never>): string {
  const fields = Object.entries(columns).map(([name, [type]]) => `${name} ${type}`);
  return `(${fields.join(", ")})`;
}

class BinaryWriter {
  offset = 0;
  bytes: Buffer;
  view: DataView;

  constructor(size: number) {
    this.bytes = Buffer.allocUnsafe(size);
    this.view = new DataView(this.bytes.buffer, this.bytes.byteOffset, size);
  }

  ensureCapacity(size: number): void {
    if (this.offset + size <= this.bytes.length) return;
    const larger = new BinaryWriter(Math.max(2 * this.bytes.length, this.offset + size));
    this.bytes.copy(larger.bytes, 0, 0, this.offset);
    [this.bytes, this.view] = [larger.bytes, larger.view];
  }

  writeInt(value: number): void {
    this.view.setInt32(this.offset, value);
    this.offset += 4;
  }

  /** A field is its type's OID (4 bytes), its length (4 bytes, or -1 for NULL) and its data. */
  writeField(oid: number, value: FieldValue): void {
    // 16 bytes hold the OID, the length and any number. One UTF-16 unit of a string takes at most 3 bytes in UTF-8.
    this.ensureCapacity(
      16 + (typeof value === "string" ? 3 * value.length : typeof value === "object" ? value.length : 0),
    );
    this.writeInt(oid);
    if (value === undefined) return this.writeInt(-1);
    // This leaves room for the length, which is filled in last.
    const from = (this.offset += 4);
    if (typeof value === "object") {
      this.bytes.set(value, from);
      this.offset += value.length;
    } else if (typeof value === "string") this.offset += this.bytes.write(value, from);
    else if (typeof value === "boolean") this.bytes[this.offset++] = Number(value);
    else if (oid === oids.float8) this.offset = this.bytes.writeDoubleBE(value, from);
    else {
      // A bigint is its high 32 bits and then its low 32 bits.
      if (oid === oids.bigint) this.writeInt(Math.floor(value / 2 ** 32));
      this.writeInt(value);
    }
    this.view.setInt32(from - 4, this.offset - from);
  }
}

/** An array of the type that has these columns, or null if there are no rows. */
export function encodeRows<Row>(columns: Columns<Row>, rows: readonly Row[]): Buffer | null {
  if (rows.length === 0) return null;
  const fields = Object.values(columns).map(([type, valueOf]) => ({ oid: oids[type], valueOf }));
  // The size is only a first guess, and the writer grows as needed.
  const writer = new BinaryWriter(32 + rows.length * (64 + 16 * fields.length));
  // The array's header: one dimension, no NULL elements, the elements' type, their number and the first index.
  for (const word of [1, 0, recordOid, rows.length, 1]) writer.writeInt(word);
  for (const row of rows) {
    // A row begins with its length, which is filled in last, and its number of fields.
    writer.ensureCapacity(8);
    const from = (writer.offset += 4);
    writer.writeInt(fields.length);
    for (let index = 0; index < fields.length; index++)
      writer.writeField(fields[index]!.oid, fields[index]!.valueOf(row));
    writer.view.setInt32(from - 4, writer.offset - from);
  }
  return writer.bytes.subarray(0, writer.offset);
}
