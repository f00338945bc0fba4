import type { ReactNode } from "react";

export interface Area {
  left: number;
  right: number;
  top: number;
  bottom: number;
}

export type Mark = [position: number, label: string];

export function Axes({ area, across = [], up = [] }: { area: Area; across?: Mark[]; up?: Mark[] }): ReactNode {
  return (
    <g className="axes">
      {up.map(([y, label]) => (
        <g key={y}>
          <line x1={area.left} x2={area.right} y1={y} y2={y} />
          <text x={area.left - 8} y={y + 4} textAnchor="end">
            {label}
          </text>
        </g>
      ))}
      {across.map(([x, label]) => (
        <g key={label + x}>
          <line x1={x} x2={x} y1={up.length > 0 ? area.bottom : area.top} y2={area.bottom + 4} />
          <text x={x} y={area.bottom + 17} textAnchor="middle">
            {label}
          </text>
        </g>
      ))}
    </g>
  );
}
