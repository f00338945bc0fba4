// Matches the columns of a CSV file with the fields of the workflow's schema, and makes a record of each row.
// `layout.ts` uses it to recognize the header, and `csv.ts` to read the rows.
import { alternatives, fieldOf, listsAllFields, requiredFields } from "../../values/description/json-schema.ts";
import type { JsonSchema } from "../../values/description/json-schema.ts";
import { findMismatches } from "../../values/description/mismatches.ts";
import { excerpt, InputError } from "../../values/errors.ts";
import { cellReader } from "./cells.ts";

/** The schema's requirements for an input file. */
export interface InputShape {
  /** The schema of the whole input. */
  root: JsonSchema;
  /** The objects that a row may become: one, or several for a union. */
  objects: JsonSchema[];
  /** Finds the schema's field for a column's name, as it is spelled in the schema or as `normalizeName` gives it. */
  fields: Map<string, string>;
  /** Whether the schema takes no object, so that the file is a list of single values. */
  isList: boolean;
}

/** "File Name", "file_name" and "fileName" are one name. */
export function normalizeName(name: string): string {
  return name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "") || name;
}

export function inputShapeOf(root: JsonSchema = {}): InputShape {
  // A union has several alternatives, and any other schema has one.
  const options = alternatives(root, root);
  const objects = options.filter(({ type, properties }) => type === "object" || properties);
  const names = objects.flatMap(({ properties = {} }) => Object.keys(properties));
  // Later entries of a Map win. So an exact spelling beats a normalized one, and the first of two similar fields wins.
  const normalized = names.map((name) => [normalizeName(name), name] as const).reverse();
  const fields = new Map([...normalized, ...names.map((name) => [name, name] as const)]);
  // A schema that accepts anything might also take an object. So might one that converts its input first, which
  // Flyball's keyword "x-kind" marks as "preprocess".
  const hasKnownType = ({ type, "x-kind": kind, ...rest }: JsonSchema): boolean =>
    kind === undefined ? type !== undefined || "enum" in rest || "const" in rest : kind !== "preprocess";
  return { root, objects, fields, isList: objects.length === 0 && options.every(hasKnownType) };
}

export function fieldFor(cell: string, { fields }: InputShape): string | undefined {
  return fields.get(cell) ?? fields.get(normalizeName(cell));
}

/** The fields that the header lacks, for the kind of object that lacks the fewest. */
export function missingFields(header: readonly string[], shape: InputShape): string[] {
  const present = new Set(header.map((cell) => fieldFor(cell, shape)));
  const missing = shape.objects.map((object) => requiredFields(object, shape.root).filter((key) => !present.has(key)));
  return missing.sort((a, b) => a.length - b.length)[0] ?? [];
}

/** Returns the field of each column, spelled as in the schema, or "" if it has no name. `name` is the file's name. */
export function fieldsOf(header: readonly string[], shape: InputShape, name: string): string[] {
  const fields = header.map((cell) => (cell && fieldFor(cell, shape)) ?? cell);
  const duplicate = fields.toSorted().find((field, index, sorted) => field !== "" && field === sorted[index + 1]);
  if (duplicate) throw new InputError(`${name} has two columns named "${excerpt(duplicate)}"`);
  return fields;
}

export function quoteNames(names: readonly string[]): string {
  return `"${excerpt(names.slice(0, 20).join('", "'), 300)}"${names.length > 20 ? " and more" : ""}`;
}

/**
 * A warning about the columns that match no field, since a misspelled optional field would get its default unnoticed.
 */
export function unmatchedWarning(fields: readonly string[], shape: InputShape, name: string): string | undefined {
  const unmatched = fields.filter((field) => field !== "" && !shape.fields.has(field));
  const absent = [...new Set(shape.fields.values())].reverse().filter((field) => !fields.includes(field));
  const allowsOtherFields = shape.fields.size === 0 || !shape.objects.every(listsAllFields);
  if (unmatched.length === 0 || (allowsOtherFields && absent.length === 0)) return undefined;
  const hint = absent.length === 0 ? "" : `; the file has no column for ${quoteNames(absent)}`;
  return `no field of the input schema matches ${quoteNames(unmatched)} in the header of ${name}${hint}`;
}

/** Turns the cells of a row into a record. `where` names the row in errors. */
type RecordReader = (cells: readonly string[], where: string) => unknown;

export function recordReader(fields: string[], shape: InputShape, delimiter: string): RecordReader {
  const objects = shape.objects.length > 0 ? shape.objects : [{}];
  const readers = objects.map((object) => objectReader(object, fields, shape, delimiter));
  if (readers.length === 1) return readers[0]!;
  // A column's type may differ between the objects of a union. The row is read as each of them, and the result with
  // the fewest mismatches wins.
  return (cells, where) => {
    const results = readers.map((read) => {
      try {
        const value = read(cells, where);
        return { value, issueCount: findMismatches(shape.root, value).length };
      } catch (error) {
        // An ambiguous cell ranks between no mismatch (0) and one (1), because its error explains more than a mismatch.
        return { error: error as Error, issueCount: 0.5 };
      }
    });
    const { value, error } = results.sort((a, b) => a.issueCount - b.issueCount)[0]!;
    if (error) throw error;
    return value;
  };
}

function objectReader(object: JsonSchema, fields: string[], shape: InputShape, delimiter: string): RecordReader {
  const columns = [...fields.entries()].flatMap(([column, field]) => {
    if (field === "") return [];
    const optional = shape.fields.get(field) === field && !object.required?.includes(field);
    return { column, field, read: cellReader(fieldOf(object, field) ?? {}, shape.root, delimiter, optional) };
  });
  return (cells, where) => {
    const entries = columns.map(({ column, field, read }) => [field, read(cells[column]!, `"${field}" in ${where}`)]);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as unknown;
  };
}
