// Draws a workflow's graph for the pages of a run, a workflow and a stream. Each page supplies the content of the
// boxes. Only the boxes and edges near the visible area are rendered, so that large graphs stay fast.
import { memo, useMemo, type ReactNode } from "react";
import { formatCount } from "../lib/format.ts";
import type { ApiGraph, ApiStep } from "../lib/schemas.ts";
import { box, inputWidth, layoutGraph, type Layout } from "./layout.ts";
import { Viewport } from "./Viewport.tsx";

/** Lists the steps that each step depends on. As in the engine, a step that has no source depends on the input. */
export function sourcesOf({ steps }: ApiGraph): number[][] {
  return steps.map(({ sources, after }, index) => {
    const all = [...new Set([...sources, ...after])];
    return all.length > 0 || index === 0 ? all : [0];
  });
}

export function nameOf({ verb, name }: ApiStep): string {
  return verb === "input" ? "input" : name;
}

/** Names the kind of a step in a word or two. */
export function kindOf({ verb, child, settings }: ApiStep): string {
  if (child) return `calls ${child}`;
  return [verb === "task" && settings.via ? "" : verb, settings.via, settings.duration].filter(Boolean).join(" · ");
}

type EdgeClass = (from: number, to: number) => string | undefined;

interface EdgesProps {
  graph: ApiGraph;
  layout: Layout;
  selected: number | undefined;
  edgeClass: EdgeClass | undefined;
  left: number;
  right: number;
}

/** Edges that end within this distance of each other share one SVG path. */
const edgeGroupPx = 200;

/**
 * Edges are drawn in groups. A path for each edge would make the page too large, and a single path would be redrawn
 * whole on every change.
 */
const Edges = memo(function Edges({ graph, layout, selected, edgeClass, left, right }: EdgesProps): ReactNode {
  const paths = new Map<string, { kind: string; routes: Set<string> }>();
  const draw = (kind: string, from: number, to: number, exact = false): void => {
    const route = layout.route(from, to, exact);
    const [x, y] = route.split(" ").slice(-2);
    const key = `${kind} ${x} ${Math.floor(Number(y) / edgeGroupPx)}`;
    paths.set(key, { kind, routes: (paths.get(key)?.routes ?? new Set<string>()).add(route) });
  };
  for (const [to, sources] of sourcesOf(graph).entries()) {
    for (const from of sources) {
      if (layout.boxes[from]!.x > right || layout.boxes[to]!.x < left) continue;
      draw(edgeClass?.(from, to) ?? (graph.steps[to]!.sources.includes(from) ? "data" : "order"), from, to);
      if ((to === selected && sources.length < 50) || from === selected) draw("near", from, to, to === selected);
    }
  }
  const zIndex = (kind: string): number => ["critical", "near"].indexOf(kind);
  return (
    <svg className="edges" width={layout.width} height={layout.height} aria-hidden>
      {layout.grids.map(({ count: steps, ...frame }) => (
        <g key={frame.x}>
          <rect {...frame} rx={12} />
          <text x={frame.x + 8} y={frame.y - 4}>
            {formatCount(steps)} side by side
          </text>
        </g>
      ))}
      {[...paths]
        .sort(([, a], [, b]) => zIndex(a.kind) - zIndex(b.kind))
        .map(([key, { kind, routes }]) => (
          <path key={key} className={kind} d={[...routes].join("")} />
        ))}
    </svg>
  );
});

interface GraphViewProps {
  graph: ApiGraph;
  selected?: number;
  /** The step to show first if the graph doesn't fit. */
  focus?: number;
  /** Memoize this function, because the edges are drawn again whenever it changes. */
  edgeClass?: EdgeClass;
  children: (step: ApiStep, index: number) => ReactNode;
}

export function GraphView({ graph, selected, focus, edgeClass, children }: GraphViewProps): ReactNode {
  const layout = useMemo(() => layoutGraph(sourcesOf(graph)), [graph]);
  const styles = useMemo(
    () =>
      layout.boxes.map(({ x, y }, step) => {
        const width = step === 0 ? inputWidth : box.width;
        return { left: x + box.width - width, top: y, width, height: box.height };
      }),
    [layout],
  );
  const middleOf = (step: number): { x: number; y: number } => {
    const { x, y } = layout.boxes[step]!;
    return { x: x + box.width / 2, y: y + box.height / 2 };
  };
  return (
    <Viewport size={layout} start={middleOf(focus ?? 0)} show={selected === undefined ? undefined : middleOf(selected)}>
      {({ left, right, top, bottom }) => (
        <>
          <Edges graph={graph} layout={layout} selected={selected} edgeClass={edgeClass} left={left} right={right} />
          {styles.map(
            (style, index) =>
              style.left + box.width > left &&
              style.left < right &&
              style.top + box.height > top &&
              style.top < bottom && (
                <div key={index} className="place" style={style}>
                  {children(graph.steps[index]!, index)}
                </div>
              ),
          )}
        </>
      )}
    </Viewport>
  );
}
