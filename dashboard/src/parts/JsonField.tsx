import type { ReactNode } from "react";
import type { Answer } from "../lib/api.ts";

interface Schema {
  type?: string | string[];
  properties?: Record<string, Schema>;
  required?: string[];
  enum?: unknown[];
  const?: unknown;
  anyOf?: Schema[];
  minimum?: number;
}

/** The least value of a schema's shape, for a person to fill in. */
function blank(schema: Schema): unknown {
  if (schema.enum ?? "const" in schema) return schema.enum?.[0] ?? schema.const;
  if (schema.anyOf?.[0]) return blank(schema.anyOf[0]);
  const [type = "null"] = [schema.type].flat();
  if (type === "object")
    return Object.fromEntries((schema.required ?? []).map((name) => [name, blank(schema.properties?.[name] ?? {})]));
  const least = Math.max(0, schema.minimum ?? 0);
  return { string: "", number: least, integer: least, boolean: false, array: [] }[type] ?? null;
}

function fieldsOf({ properties = {}, required = [] }: Schema): string {
  return Object.entries(properties)
    .map(([name, { type, enum: values }]) => {
      const kind = values?.map((value) => JSON.stringify(value)) ?? [type ?? "any"].flat();
      return `${name}${required.includes(name) ? "" : "?"}: ${kind.join(" | ")}`;
    })
    .join(", ");
}

/** A text area named `json`. It starts with `value`, or else with the outline of the schema. */
export function JsonField({ label, schema, value }: { label: string; schema?: Schema; value?: unknown }): ReactNode {
  const start = value === undefined ? ((schema && blank(schema)) ?? undefined) : value;
  return (
    <label>
      {label}
      <textarea
        name="json"
        rows={7}
        spellCheck={false}
        placeholder="JSON, or nothing"
        defaultValue={JSON.stringify(start, null, 2)}
      />
      {schema?.properties && <small className="mono">{fieldsOf(schema)}</small>}
    </label>
  );
}

/**
 * Sends the text as it was typed, once it is known to be JSON: parsing it and writing it again would round long numbers
 * in silence.
 */
export function withJson<T>(text: string, send: (json: string | undefined) => Promise<Answer<T>>): Promise<Answer<T>> {
  if (text.trim() === "") return send(undefined);
  try {
    JSON.parse(text);
  } catch (error) {
    return Promise.resolve({
      problem: { status: 400, message: `this is not valid JSON: ${(error as Error).message}` },
    });
  }
  return send(text);
}

/** An object of fields that are JSON already. */
export function jsonObject(fields: Record<string, string | undefined>): string {
  return `{${Object.entries(fields)
    .flatMap(([name, json]) => (json ? [`"${name}":${json}`] : []))
    .join()}}`;
}
