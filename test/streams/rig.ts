// The real processors, pipeline and ledger in one thread, with the plans and the losses that a test chooses.
import { setImmediate as turn } from "node:timers/promises";
import { Admission } from "../../dist/admission/admission.js";
import { Seat } from "../../dist/streams/crew.js";
import { Desk } from "../../dist/streams/desk.js";
import { Ledger } from "../../dist/streams/ledger.js";
import { Pipeline } from "../../dist/streams/pipeline.js";
import { moveIn } from "../../dist/streams/processor/processor.js";
import { externalLoss } from "../../dist/streams/site.js";
import { decode, encode } from "../../dist/values/codec.js";
import { definitionOf } from "../../dist/workflow/definition.js";

const memory = () => ({ totalBytes: 2 ** 40, freeBytes: 2 ** 40 });

/** `plan` gives an arrangement. `upset` is asked at each turn, and may answer "replan" or "lose". */
export async function streamInThread(flow, inputs, { plan, upset, pick }) {
  const definition = definitionOf(flow);
  const { graph, hash } = definition;
  const ledger = new Ledger({ stored: 0, committed: 0, failed: 0, dropped: 0, live: false }, graph.steps, new Map());
  const pipeline = new Pipeline(graph, ledger);
  const desk = new Desk(graph, { admission: new Admission(), bounds: { memory } }, () => []);
  const guests = [];

  const site = {
    open({ onMessages }) {
      let open = true;
      const carry = (deliver) => (letters, blobs) => {
        const copy = JSON.parse(JSON.stringify(letters));
        setImmediate(() => open && deliver(copy, blobs));
      };
      const setup = { streamId: "test", graph: hash, filesDir: "", round: 0 };
      const guest = moveIn(setup, { definitions: [definition], send: carry(onMessages), writeStatus() {} });
      guests.push(guest);
      return { send: carry((letters, blobs) => guest.onMessages(letters, blobs)), close: () => (open = false) };
    },
  };
  const onMessages = (seat, words, blobs) =>
    words.forEach((word, index) => {
      if (["ask", "waits", "release"].includes(word[0])) desk.receive(seat, word);
      else if (!["tallies", "said"].includes(word[0])) pipeline.receive(seat, word, blobs[index]);
    });
  let seats = [];
  const install = () => {
    const arrangement = plan();
    const size = arrangement.clusters.reduce((sum, { replicas }) => sum + replicas, 0);
    while (seats.length < size) seats.push(new Seat(site, { onMessages }));
    pipeline.setLayout(arrangement, seats, pick([true, false]));
  };

  for (let next = 0, deadline = Date.now() + 30_000; ledger.undelivered.length < inputs.length; await turn()) {
    if (Date.now() > deadline) throw new Error(`it stands still at item ${ledger.undelivered.length}`);
    const what = upset();
    if (what === "lose" && seats.length > 0) {
      const seat = pick(seats);
      seats = seats.filter((other) => other !== seat);
      seat.channel.close();
      desk.releaseAll(seat);
      pipeline.recoverFromLoss(seat, externalLoss("was lost"));
    }
    if (what === "replan" || !pipeline.layout) install();
    while (pipeline.restartQueue[0] && !pipeline.isInFlight(pipeline.restartQueue[0])) pipeline.startItem(pipeline.restartQueue.shift());
    if (pipeline.restartQueue.length === 0 && next < inputs.length) {
      const entry = { item: next, input: encode(inputs[next++]), arrivedAt: 0, admittedAt: performance.now() };
      ledger.uncommitted.push(entry);
      pipeline.startItem(entry);
    }
    if (pick([true, false])) {
      const posting = ledger.prepareCommit();
      ledger.applyCommit(posting);
      pipeline.recordCommit(posting.entries);
    }
  }
  for (const guest of guests) guest.leave();
  const results = ledger.undelivered.map(({ item, value, failure }) =>
    failure ? { item, failed: failure.task } : { item, output: decode(value) },
  );
  return { results, heldBytes: pipeline.bytes };
}
