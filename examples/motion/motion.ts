import { workflow, type Handle } from "flyball";
import { blur, describe, findEdges, findRegions, findSaturation, subtractBackground, toGrey } from "./pixels.ts";

const pure = { effect: "none" } as const;

/** Takes a frame as RGB bytes, and yields the boxes in which something moves. */
export default workflow("motion", (flow, frame: Handle<Uint8Array>) => {
  const grey = flow.task("grey", { frame }, ({ frame }) => toGrey(frame), pure);
  const smooth = flow.task("smooth", { grey }, ({ grey }) => blur(grey, 4), pure);
  const edges = flow.task("edges", { grey }, ({ grey }) => findEdges(grey), pure);
  const saturation = flow.task("saturation", { frame }, ({ frame }) => findSaturation(frame), pure);
  const moving = flow.scan(
    "background",
    { smooth },
    null as Uint16Array | null,
    (background, { smooth }) => subtractBackground(background, smooth),
    pure,
  );
  const regions = flow.task("regions", { moving }, ({ moving }) => findRegions(moving), pure);
  return flow.task(
    "describe",
    { regions, edges, saturation },
    (all) => describe(all.regions, all.edges, all.saturation),
    pure,
  );
});
