// Draws the grid lines and the labels of a chart's axes. Every SVG chart of the dashboard uses this.
import type { ReactNode } from "react";

export interface Area {
  left: number;
  right: number;
  top: number;
  bottom: number;
}

export type Tick = [position: number, label: string];

export function Axes({ area, xTicks = [], yTicks = [] }: { area: Area; xTicks?: Tick[]; yTicks?: Tick[] }): ReactNode {
  return (
    <g className="axes">
      {yTicks.map(([y, label]) => (
        <g key={y}>
          <line x1={area.left} x2={area.right} y1={y} y2={y} />
          <text x={area.left - 8} y={y + 4} textAnchor="end">
            {label}
          </text>
        </g>
      ))}
      {xTicks.map(([x, label]) => (
        <g key={label + x}>
          <line x1={x} x2={x} y1={yTicks.length > 0 ? area.bottom : area.top} y2={area.bottom + 4} />
          <text x={x} y={area.bottom + 17} textAnchor="middle">
            {label}
          </text>
        </g>
      ))}
    </g>
  );
}
