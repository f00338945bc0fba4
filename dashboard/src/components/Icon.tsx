// The dashboard's icons, each one SVG path on a grid of 16 by 16, and a button that shows only an icon.
import type { ReactNode } from "react";

const ring = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5";

const shapes = {
  ring,
  check: `${ring}M5.3 8.2l1.9 1.9l3.5-3.9`,
  cross: `${ring}M5.9 5.9l4.2 4.2M10.1 5.9l-4.2 4.2`,
  play: `${ring}M6.7 5.6v4.8l3.8-2.4z`,
  clock: `${ring}M8 4.8V8l2.2 1.4`,
  dots: `${ring}M5.2 8h.1M8 8h.1M10.7 8h.1`,
  stop: `${ring}M5.5 8h5`,
  skip: `${ring}M3.8 12.2l8.4-8.4`,
  question: `${ring}M6.3 6.4a1.7 1.7 0 1 1 2.6 1.5c-.6.3-.9.6-.9 1.2M8 11.3v.1`,
  back: "M3 3v3.5h3.5M3.3 6.3a5.2 5.2 0 1 1 .2 4",
  warning: "M8 2.2l6.3 11.1H1.7zM8 6.6v3M8 11.5v.1",
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.5 10.5l3 3",
  theme: `${ring}M8 1.75v12.5M8 5l3.8-1.8M8 8.3l5.8-2.7M8 11.6l6.2-2.9`,
  lock: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
  child: "M4 3v5a2 2 0 0 0 2 2h6.5M10 7.5l2.5 2.5l-2.5 2.5",
};

export type IconName = keyof typeof shapes;

export function Icon({ name }: { name: IconName }): ReactNode {
  return (
    <svg className="icon" viewBox="0 0 16 16" aria-hidden>
      <path d={shapes[name]} />
    </svg>
  );
}

export function IconButton(props: { name: IconName; label: string; onClick: () => void }): ReactNode {
  return (
    <button type="button" className="quiet" title={props.label} aria-label={props.label} onClick={props.onClick}>
      <Icon name={props.name} />
    </button>
  );
}
