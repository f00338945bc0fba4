// The area in which GraphView's drawing can be panned and zoomed. Panning is the browser's own scrolling, which already
// works with the keyboard, the wheel and touch. Zooming is a CSS transform.
import { useEffect, useEffectEvent, useLayoutEffect, useRef, useState } from "react";
import type { KeyboardEvent, PointerEvent, ReactNode, RefObject } from "react";
import type { Area } from "../chart/Axes.tsx";
import { useWidth } from "../lib/hooks.ts";
import { IconButton } from "../components/Icon.tsx";
import type { Point } from "./layout.ts";

const zooms = { least: 0.02, far: 0.35, legible: 0.7, most: 1.5, step: 1.3 };
/** The content is rendered again only after a scroll of this many pixels. A larger tile renders more, less often. */
const tilePx = 200;
const heights = { least: 150, most: 460 };

interface ViewportProps {
  size: { width: number; height: number };
  /** The point that is centred at first. */
  start: Point;
  /** This point is scrolled into view whenever it changes. */
  show?: Point;
  /** Renders the part of the drawing in `area`, which covers all that is visible. */
  children: (area: Area) => ReactNode;
}

/** The area of the drawing that can become visible while the scroll position stays in this tile. */
function drawnArea(tileX: number, tileY: number, width: number, zoom: number): Area {
  const from = (tiles: number): number => ((tiles - 0.5) * tilePx) / zoom;
  const to = (tiles: number, visible: number): number => ((tiles + 1.5) * tilePx + visible) / zoom;
  return { left: from(tileX), right: to(tileX, width), top: from(tileY), bottom: to(tileY, heights.most) };
}

function drag(event: PointerEvent<HTMLDivElement>): void {
  const { currentTarget: frame, target } = event;
  if (event.pointerType !== "mouse") return;
  if (event.type === "pointerdown" && target !== frame && !(target as Element).closest("a"))
    frame.setPointerCapture(event.pointerId);
  else if (frame.hasPointerCapture(event.pointerId)) frame.scrollBy(-event.movementX, -event.movementY);
}

/** Adds a native listener, because React's wheel listener is passive and could not stop the whole page from zooming. */
function usePinch(frame: RefObject<HTMLElement | null>, zoomBy: (factor: number) => void): void {
  const pinch = useEffectEvent((event: WheelEvent) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(Math.exp(-event.deltaY / 300));
  });
  useEffect(() => frame.current!.addEventListener("wheel", (event) => pinch(event), { passive: false }), []);
}

function ZoomButtons({
  zoom,
  fitting,
  zoomTo,
}: {
  zoom: number;
  fitting: number;
  zoomTo: (zoom: number) => void;
}): ReactNode {
  return (
    <div className="zoom">
      <IconButton name="minus" label="Zoom out" onClick={() => zoomTo(zoom / zooms.step)} />
      <IconButton name="plus" label="Zoom in" onClick={() => zoomTo(zoom * zooms.step)} />
      <IconButton name="fit" label="Fit the whole graph" onClick={() => zoomTo(fitting)} />
    </div>
  );
}

export function Viewport({ size, start, show, children }: ViewportProps): ReactNode {
  const [width, measured] = useWidth();
  const frame = useRef<HTMLDivElement>(null);
  const [chosenZoom, setChosen] = useState<number>();
  const [tileX, setAcross] = useState(0);
  const [tileY, setDown] = useState(0);
  const fitting = Math.min(1, width / size.width, heights.most / size.height);
  const defaultZoom = Math.max(zooms.legible, fitting);
  const zoom = chosenZoom ?? defaultZoom;
  /** The point of the drawing to put in the middle after the next change of zoom. */
  const anchor = useRef<Point>(start);

  const onScroll = (): void => {
    setAcross(Math.floor(frame.current!.scrollLeft / tilePx));
    setDown(Math.floor(frame.current!.scrollTop / tilePx));
  };
  const centre = ({ x, y }: Point): void => {
    const { clientWidth, clientHeight } = frame.current!;
    frame.current!.scrollTo(x * zoom - clientWidth / 2, y * zoom - clientHeight / 2);
    onScroll();
  };
  const zoomTo = (wanted: number): void => {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = frame.current!;
    const middle = (scrolled: number, visible: number, whole: number): number =>
      Math.min(whole / 2 + scrolled / zoom, (scrolled + visible / 2) / zoom);
    anchor.current = {
      x: middle(scrollLeft, clientWidth, size.width),
      y: middle(scrollTop, clientHeight, size.height),
    };
    setChosen(Math.min(zooms.most, Math.max(zooms.least, wanted)));
  };
  useLayoutEffect(() => centre(anchor.current), [zoom, width > 0]);
  useLayoutEffect(() => {
    if (!show) return;
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = frame.current!;
    const [x, y] = [show.x * zoom - scrollLeft, show.y * zoom - scrollTop];
    if (x < 40 || x > clientWidth - 40 || y < 10 || y > clientHeight - 10) centre(show);
  }, [show?.x, show?.y, width]);

  usePinch(frame, (factor) => zoomTo(zoom * factor));
  const onKeyDown = ({ key, ctrlKey, metaKey }: KeyboardEvent): void => {
    const wanted = { "+": zoom * zooms.step, "=": zoom * zooms.step, "-": zoom / zooms.step, "0": fitting }[key];
    if (wanted && !ctrlKey && !metaKey) zoomTo(wanted);
  };

  const height =
    Math.ceil(Math.min(heights.most, Math.max(heights.least, size.height * defaultZoom))) +
    (defaultZoom > fitting ? 12 : 0);
  return (
    <div className="viewport" ref={measured} onKeyDown={onKeyDown}>
      <div
        className="frame"
        ref={frame}
        style={{ height }}
        tabIndex={0}
        role="group"
        aria-label="The graph. The arrow keys move it, plus and minus zoom it"
        onPointerDown={drag}
        onPointerMove={drag}
        onScroll={onScroll}
      >
        <div
          className={zoom < zooms.far ? "sheet far" : "sheet"}
          style={{ width: Math.floor(size.width * zoom), height: Math.floor(size.height * zoom) }}
        >
          <div style={{ width: size.width, height: size.height, transform: `scale(${zoom})` }}>
            {width > 0 && children(drawnArea(tileX, tileY, width, zoom))}
          </div>
        </div>
      </div>
      <ZoomButtons zoom={zoom} fitting={fitting} zoomTo={zoomTo} />
    </div>
  );
}
