import { toStandardJsonSchema } from "@valibot/to-json-schema";
import { type } from "arktype";
import * as v from "valibot";
import { expect, test } from "vitest";
import { z } from "zod";
import { prevalidate, prevalidateWithTimeout } from "../../src/client/prevalidate.ts";
import { openStore } from "../../src/store/store.ts";
import { describeSchema } from "../../src/values/description/describe.ts";
import { mayStripMore, stripUnknownFields } from "../../src/values/description/strip.ts";
import { definitionOf } from "../../src/workflow/definition.ts";
import { workflow } from "../../src/workflow/workflow.ts";
import { project } from "../support/project.ts";

const valibot = toStandardJsonSchema;
const tree = z.object({
  name: z.string().regex(/^[a-z]+$/i),
  get children() {
    return z.array(tree).optional();
  },
});
const shape = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("circle"), radius: z.number().positive() }),
  z.object({ kind: z.literal("label"), text: z.string().trim().min(1) }),
]);
const split = z.preprocess((text) => String(text).split(","), z.array(z.string()));
const [a, b] = [z.object({ a: z.number() }), z.object({ b: z.number() })];

/** Each schema with values that its code accepts. */
const accepted = [
  [z.string().trim().length(2), "CH "],
  [z.string().trim().toLowerCase().pipe(z.email()), " Ann@Example.org"],
  [z.string().normalize().length(1), "e\u0301"],
  [
    z
      .string()
      .overwrite(() => "abc")
      .min(3),
    "",
  ],
  [z.string().max(1), "😀"],
  [z.string().regex(/^ab.c$/ims), "x\nAB\nc"],
  [z.string().regex(/^\p{L}$/u), "é"],
  [z.string().regex(new RegExp("^a\\-..$")), "a-😀"],
  [z.string().includes("b", { position: 1 }), "\nb"],
  [z.string().meta({ format: "uri", pattern: "^x" }), "any"],
  [z.string().optional().meta({ format: "uri" }), "any"],
  [z.url().max(12), "  http://a.b/  ", "mailto:é"],
  [z.ipv6(), "::ffff:1.2.3.4"],
  [z.iso.datetime({ local: true }), "2026-03-01T10:00"],
  [z.number().overwrite(Math.abs).min(0), -1],
  [z.number().multipleOf(0.1), 0.1 + 0.2],
  [z.literal([1n, "a"]), 1n],
  [split, "a,b", 5],
  [
    z.object({ list: split, n: z.number().catch(0), m: z.coerce.number(), d: z.int().default(1) }),
    { m: "1" },
    { m: 1, n: "x", d: undefined },
  ],
  [z.object({ n: z.number().meta({ id: "a/b" }).catch(0).describe("n") }), {}, { n: [] }],
  [z.preprocess((row) => ({ a: row.old }), a), { old: 1 }],
  [a.optional(), undefined],
  [a.default({ a: 1 }), undefined, { a: 2, secret: 1 }],
  [shape.nullish(), undefined, null, { kind: "label", text: " x", radius: -1 }],
  [tree, { name: "A", children: [{ name: "b", children: [], secret: 1 }] }],
  [z.xor([z.string().refine((text) => text === "a"), z.string().refine((text) => text === "b")]), "a"],
  [z.union([a.strict(), b, z.looseObject({ c: a })]), { a: 1, b: 2 }, { c: { a: 1, secret: 1 }, other: 1 }],
  [z.intersection(a.strict().meta({ id: "A" }), b.strict()), { a: 1, b: 2 }],
  [z.intersection(a.loose(), b), { a: 1, b: 2, c: 3 }],
  [z.intersection(z.object({ in: a }), z.record(z.string(), z.any())), { in: { a: 1, c: 3 } }],
  [z.intersection(z.array(a), z.array(b)), [{ a: 1, b: 2 }]],
  [z.intersection(z.object({ in: a }).meta({ id: "In" }), z.object({ in: b })), { in: { a: 1, b: 2, secret: 1 } }],
  [
    z.record(
      z
        .string()
        .toUpperCase()
        .regex(/^[A-Z]$/),
      a,
    ),
    { k: { a: 1, secret: 1 } },
  ],
  [z.looseRecord(z.string().regex(/^a/), z.number()), { a: 1, b: "x" }],
  [z.tuple([a, z.date()], z.bigint()), [{ a: 1, secret: 1 }, new Date(0), 1n]],
  [
    z.object({ map: z.map(z.string(), a), bytes: z.instanceof(Buffer) }),
    { map: new Map([["k", { a: 1 }]]), bytes: Buffer.of(1) },
  ],
  [z.json(), { a: [1, { b: null }] }],
  [valibot(v.pipe(v.string(), v.trim(), v.toLowerCase(), v.length(2), v.value("ch"))), " CH"],
  [valibot(v.pipe(v.string(), v.regex(/^a/i), v.minLength(3))), "A😀"],
  [valibot(v.pipe(v.number(), v.toMinValue(1), v.minValue(1))), 0],
  [
    valibot(v.object({ n: v.fallback(v.number(), 0), to: v.fallback(v.pipe(v.string(), v.email()), "") })),
    {},
    { n: "x", to: "x" },
  ],
  [valibot(v.optional(v.looseObject({ at: v.date() }))), undefined, { at: new Date(0), other: 1 }],
  [type(/^a/i), "A"],
  [type("string.trim").to("string == 2"), " CH "],
  [
    type({ at: "Date", id: "bigint", n: "number = 1", note: "string | undefined" }),
    { at: new Date(0), id: 1n, note: undefined, other: 1 },
  ],
];

test.each(accepted.map((row, index) => [index, row]))(
  "what the code accepts passes by its description, and stripping does not change the result: %i",
  (_, [schema, ...values]) => {
    const described = describeSchema(schema);
    expect(described["x-library"]).toBeDefined();
    for (const value of values) {
      const result = schema["~standard"].validate(value);
      expect(result.issues).toBeUndefined();
      prevalidate(described, value, "it");
      expect(schema["~standard"].validate(stripUnknownFields(described, value)).value).toEqual(result.value);
    }
  },
);

test.each([
  [
    z.object({ to: z.email(), at: z.date() }),
    { to: "ann", at: new Date() },
    `to: does not match the schema's "email" format`,
  ],
  [z.string().trim().toLowerCase().email(), " ann ", `does not match the schema's "email" format`],
  [z.string().trim().pipe(z.uuid()), "7", `does not match the schema's "uuid" format`],
  [z.url(), "example.org", `does not match the schema's "uri" format`],
  [z.iso.datetime(), "2026-03-01T10:00:00+01:00", `does not match the schema's "date-time" format`],
  [z.string().regex(/^ab$/i), "abc", "does not match the pattern /^ab$/i"],
  [z.string().startsWith("a").regex(/b/), "a", "does not match the pattern /b/"],
  [z.string().trim().min(1), "  ", "must have at least 1 character"],
  [tree, { name: "a", children: [{ name: "7" }] }, "children[0].name: does not match the pattern /^[a-z]+$/i"],
  [shape, { kind: "circle", radius: 0 }, "radius: must be greater than 0"],
  [shape, { kind: "x" }, 'fits none of its alternatives (kind: expected "circle", or kind: expected "label")'],
  [z.string().max(2), "abc", "must have at most 2 characters"],
  [z.int().multipleOf(5), 7, "must be a multiple of 5"],
  [z.number().min(1), 0, "must be at least 1"],
  [z.number().max(1), 2, "must be at most 1"],
  [z.number().lt(1), 1, "must be less than 1"],
  [z.array(z.int()).min(1), [], "must have at least 1 element"],
  [z.array(z.int()).max(1), [1, 2], "must have at most 1 element"],
  [
    z.union([z.string().min(2), z.string().max(0)]),
    "a",
    "fits none of its alternatives (must have at least 2 characters, or must have at most 0 characters)",
  ],
  [z.email().nullable(), "x", `does not match the schema's "email" format`],
  [z.array(z.int()).max(2), [1.5, "2"], "[0]: expected integer, got 1.5; [1]: expected integer, got string"],
  [a.strict(), { b: 1 }, "a: is required; b: is not a field of the schema"],
  [a.meta({ id: "Named" }), undefined, "a value is required"],
  [z.partialRecord(z.enum(["x"]), z.number()), { y: 1 }, 'y: is not an allowed key: expected "x"'],
  [valibot(v.pipe(v.string(), v.trim(), v.email())), "x", `does not match the schema's "email" format`],
  [type({ id: /^\d+$/ }), { id: "x" }, "id: does not match the pattern /^\\d+$/"],
])("what the code is certain to refuse is refused by its description: %#", (schema, value, message) => {
  expect(schema["~standard"].validate(value).issues).toBeDefined();
  expect(() => prevalidate(describeSchema(schema), value, "it")).toThrow(`it does not fit its schema: ${message}`);
});

test("fields are stripped only where the library is known to strip them", () => {
  const value = { kind: "circle", radius: 1, secret: 1 };
  const strip = (schema) => stripUnknownFields(describeSchema(schema), { list: [value], secret: 1 });
  const clean = { list: [{ kind: "circle", radius: 1 }] };
  expect(strip(z.object({ list: z.array(shape).optional() }))).toEqual(clean);
  expect(strip(valibot(v.object({ list: v.array(v.object({ kind: v.string(), radius: v.number() })) })))).toEqual(
    clean,
  );
  expect(strip(type({ list: "object[]" }))).toEqual({ list: [value], secret: 1 });
  expect(value.secret).toBe(1);
});

test("a description from 0.1.0 may have lost a flag or a preprocess, so its patterns are not used and it strips nothing", () => {
  const old = { type: "object", properties: { id: { type: "string", pattern: "^a$" } }, required: ["id"] };
  const value = { id: "A", other: 1 };
  prevalidate(old, value, "it");
  expect(stripUnknownFields(old, value)).toBe(value);
  expect(() => prevalidate(old, { id: 1 }, "it")).toThrow("id: expected string, got number");
});

test("a workflow whose descriptions need no correction has the hash that 0.1.0 gave it", () => {
  const input = z.object({
    to: z.email(),
    site: z.url(),
    code: z
      .string()
      .regex(/^\p{L}+$/u)
      .max(9)
      .trim(),
    n: z.coerce.number().default(1),
    at: z.date().optional(),
  });
  const { hash } = definitionOf(workflow("w", { input }, (flow) => flow.signal("go", { schema: z.iso.date() })));
  expect(hash).toBe("df7f519ab6f15da4cd41cb565615092c");
});

test("a pattern that would take years is left to a node", () => {
  const described = describeSchema(z.string().regex(/^(a+)+$/));
  expect(() => prevalidateWithTimeout(described, `${"a".repeat(80)}!`, "it")).not.toThrow();
  expect(() => prevalidate(described, "a!", "it")).toThrow("does not match the pattern");
});

test("a graph that 0.1.0 stored gains the notes on its description when the same workflow is saved again", async () => {
  const { store: location } = project();
  const { hash, graph } = definitionOf(workflow("w", { input: z.email() }, () => {}));
  const old = JSON.parse(JSON.stringify(graph, (key, value) => (key === "x-library" ? undefined : value)));
  const inNewProcess = async (use) => {
    const store = await openStore(location, {});
    return use(store.runs).finally(() => store.close());
  };
  await inNewProcess((runs) => runs.saveGraphs([{ hash, graph: old }]));
  await inNewProcess((runs) => runs.saveGraphs([{ hash, graph }]));
  const { steps } = await inNewProcess((runs) => runs.graph(hash));
  expect(() => prevalidate(steps[0].schema, "ann", "it")).toThrow('"email" format');
});

test("a description says whether the code may strip more fields than the description does", () => {
  const schemas = [a, shape, a.transform(() => ({})), valibot(v.object({}))];
  expect(schemas.map((schema) => mayStripMore(describeSchema(schema)))).toEqual([false, false, true, true]);
});

test("an async schema may accept a missing value, and a schema with no description is left to the code", () => {
  const standard = (more) => ({
    "~standard": { vendor: "other", validate: () => Promise.reject(new Error("no")), ...more },
  });
  const object = { type: "object", required: ["a"] };
  expect(describeSchema(standard({ jsonSchema: { input: () => object } }))).toEqual({ ...object, "x-optional": true });
  expect(describeSchema(standard({ jsonSchema: { input: () => JSON.parse("{") } }))).toBeUndefined();
  expect(describeSchema(standard({}))).toBeUndefined();
});
