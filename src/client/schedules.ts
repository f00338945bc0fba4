// `engine.schedules`: makes, pauses, resumes, deletes and lists schedules. The command line and the API use it too.
import { newSchedule, nextDueAt, stateForLine } from "../controller/schedule-step.ts";
import type { ScheduleRecord, ScheduleSpec } from "../store/schedules.ts";
import type { Store } from "../store/store.ts";
import { decode, encode } from "../values/codec.ts";
import { stripUnknownFields } from "../values/description/strip.ts";
import { closedError, ConflictError, InputError, NotFoundError } from "../values/errors.ts";
import { limits } from "../values/limits.ts";
import { checkName } from "../values/names.ts";
import { validate } from "../values/schema.ts";
import { withoutStrippedFields } from "../values/stored-input.ts";
import { formatBytes } from "../values/units.ts";
import { checkWorkflow } from "../workflow/definition.ts";
import { INPUT } from "../workflow/graph.ts";
import { checkRunnable } from "../workflow/modes.ts";
import { checkInteger, checkKeys, optional } from "../workflow/options.ts";
import { readSchedule, scheduledInput, scheduleKeys } from "../workflow/schedule.ts";
import { findWorkflow } from "./find-workflow.ts";
import { prevalidate } from "./prevalidate.ts";
import { ScheduleEditor, type FoundSchedule, type ScheduleEdit } from "./schedule-editor.ts";
import { listSchedules, unknownSchedule } from "./schedule-views.ts";
import type { ScheduleListOptions, Schedules, ScheduleStatus } from "./schedule-types.ts";
import { checkRunLabels } from "./start-options.ts";

export class ScheduleClient implements Schedules {
  readonly #store: Store;
  readonly #editor: ScheduleEditor;
  /** Resolves when all calls so far have been checked and handed to the editor. */
  #checked: Promise<unknown> = Promise.resolve();
  #isClosed = false;

  constructor(store: Store) {
    this.#store = store;
    this.#editor = new ScheduleEditor(store);
  }

  /** `checkInput` is used if the workflow is given by its name, and so only its schema's description is known. */
  async set(id: string, workflow: unknown, options: unknown, checkInput = prevalidate): Promise<void> {
    this.#checkOpen();
    const where = `the schedule "${checkName(id, "the id of a schedule")}"`;
    const { tenant, priority, tags, ...rest } = checkKeys(
      options,
      [...scheduleKeys, "tenant", "priority", "tags"],
      where,
    );
    const given = { ...readSchedule(rest, where), ...checkRunLabels({ tenant, priority, tags }, where) };
    const definition = checkWorkflow(workflow);
    const prepare = async (): Promise<ScheduleEdit> => {
      const { graph } = definition ?? (await findWorkflow(this.#store, workflow as string));
      checkRunnable(graph);
      const [schema, description] = [definition?.code[INPUT]!.schema, graph.steps[INPUT]!.schema];
      // The input is stored for as long as the schedule exists, so the fields that its schema drops are removed first.
      let input = decode(scheduledInput(given));
      if (schema) {
        input = withoutStrippedFields(schema, description!, input);
        await validate(schema, decode(scheduledInput(given)), `the input of ${where}`);
      } else if (description) {
        checkInput(description, input, `the input of ${where}`);
        input = stripUnknownFields(description, input);
      }
      const spec = { ...given, input: encodeInput(input, where) };
      // An application that moves a schedule out of its file may start while nodes still serve the old file.
      const replacesFile = !!definition && graph.name === id && !graph.schedule;
      return (found) => withSpec(id, graph.name, spec, found, replacesFile);
    };
    await this.#edit(id, prepare());
  }

  pause(id: string): Promise<void> {
    return this.#editExisting(id, (record, { now }) =>
      record.isPaused ? record : { ...record, isPaused: true, dueAt: null, savedAt: now },
    );
  }

  resume(id: string): Promise<void> {
    return this.#editExisting(id, (record, { now }) => {
      if (!record.isPaused) return record;
      // If the clock has just been set back, the scheduler has yet to see that in `through` and `savedAt`.
      const state = { ...record.state, through: Math.max(now, record.state.through) };
      return { ...record, state, isPaused: false, dueAt: now, savedAt: Math.max(now, record.savedAt) };
    });
  }

  delete(id: string): Promise<void> {
    return this.#editExisting(id, (record) => {
      if (record.spec) return "delete";
      throw new ConflictError(`the schedule "${id}" is in its workflow's file; pause it, or remove it from the file`);
    });
  }

  async list(options: ScheduleListOptions = {}): Promise<ScheduleStatus[]> {
    this.#checkOpen();
    const { workflow, after, limit } = checkKeys(options, ["workflow", "after", "limit"], "schedules.list");
    const filter = {
      workflow: optional(workflow, (name) => checkName(name, "schedules.list: workflow")),
      after: optional(after, (id) => checkName(id, "schedules.list: after")),
    };
    const count = optional(limit, (given) => checkInteger(given, 1, "schedules.list: limit"));
    return (await listSchedules(this.#store, filter, count)).schedules;
  }

  /** Refuses further calls, and resolves when the changes so far are stored. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#checked;
    await this.#editor.waitForPending();
  }

  #checkOpen(): void {
    if (this.#isClosed) throw closedError();
  }

  async #editExisting(
    id: string,
    change: (record: ScheduleRecord, found: FoundSchedule) => ReturnType<ScheduleEdit>,
  ): Promise<void> {
    this.#checkOpen();
    await this.#edit(checkName(id, "the id of a schedule"), (found) => {
      if (!found.record?.spec && !found.inFile) throw new NotFoundError(unknownSchedule(id));
      return change(found.record ?? newSchedule(id, id, found.now), found);
    });
  }

  /** Edits reach the editor in the order of the calls, although the checks of a `set` take time. */
  async #edit(id: string, edit: ScheduleEdit | Promise<ScheduleEdit>): Promise<void> {
    const handedOver = Promise.all([edit, this.#checked]).then(([ready]) => ({ stored: this.#editor.edit(id, ready) }));
    this.#checked = Promise.allSettled([this.#checked, handedOver]).then(() => {});
    await (
      await handedOver
    ).stored;
  }
}

function encodeInput(input: unknown, where: string): string {
  const bytes = encode(input);
  if (bytes.length <= limits.scheduleInputBytes) return bytes.toString("base64");
  const [size, sizeMax] = [formatBytes(bytes.length), formatBytes(limits.scheduleInputBytes)];
  throw new InputError(`the input of ${where} has ${size}, and the limit is ${sizeMax}; pass an id or a path instead`);
}

/** Returns the schedule with the new workflow and options. It keeps its place in time if its line stays the same. */
function withSpec(
  id: string,
  workflow: string,
  spec: ScheduleSpec,
  { record: stored, inFile, now }: FoundSchedule,
  replacesFile: boolean,
): ScheduleRecord {
  if (inFile && !replacesFile)
    throw new ConflictError(`the id "${id}" belongs to the schedule in that workflow's file; choose another`);
  if (stored?.workflow === workflow && JSON.stringify(stored.spec) === JSON.stringify(spec)) return stored;
  // A schedule that was removed from its file some time ago has left a row, whose past times don't count.
  const isActive = !!stored && (!!stored.spec || !!inFile);
  const record = isActive ? stored : { ...newSchedule(id, workflow, now), revision: stored?.revision };
  const state = { ...stateForLine(record.state, spec, now), problem: undefined };
  const dueAt = record.isPaused ? null : nextDueAt(spec, state.through);
  return { ...record, workflow, spec, state, dueAt, savedAt: Math.max(now, record.savedAt) };
}
