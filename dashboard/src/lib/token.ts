import { Cell, storedCell } from "./cell.ts";

export const token = storedCell("token");
/** The server has refused the token that is stored. */
export const refused = new Cell(false);
token.subscribe(() => refused.set(false));

/** The token leaves the address at once, so that a link which is copied from there does not carry it. */
function takeFromAddress(): void {
  const given = /^#token=(.+)/.exec(location.hash)?.[1];
  if (!given) return;
  token.set(given);
  history.replaceState(null, "", location.pathname + location.search);
}

takeFromAddress();
addEventListener("hashchange", takeFromAddress);
