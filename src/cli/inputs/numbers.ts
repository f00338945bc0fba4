// Reads the number in a CSV cell, with thousands separators and decimal commas. It refuses a spelling with two
// meanings, such as "1,234". `cells.ts` calls it.
import { InputError } from "../../values/errors.ts";

/** No number is longer, and the patterns would be slow on text that is. */
const charsMax = 100;

/**
 * Returns undefined if the cell is not a number. The delimiter is a hint, since files with semicolons often have
 * decimal commas. `what` names the cell in errors.
 */
export function readNumber(cell: string, what: string, delimiter: string): number | undefined {
  if (cell.length > charsMax) return undefined;
  // Accept the Unicode minus sign, and spaces or apostrophes between thousands, as in "1 234" and "1'234".
  const text = cell.replace(/^\u2212/, "-").replace(/(?<=\d)[\s'’](?=\d{3}(?!\d))/g, "");
  if (/^[+-]?[1-9]\d{0,2},\d{3}$/.test(text) || (delimiter === ";" && /^[+-]?[1-9]\d{0,2}\.\d{3}$/.test(text))) {
    // The mark may separate thousands or decimals. The advice adds a fourth decimal, which leaves only one meaning.
    const [whole, fraction] = [text.replace(/[.,]/, ""), text.replace(",", ".")];
    const advice = `write ${whole} or ${fraction}0`;
    throw new InputError(`${what} is "${cell}", which may mean ${whole} or ${fraction}; ${advice}`);
  }
  // The first pattern has commas between thousands, as in "1,234.5" or the Indian "12,34,567". The second has dots
  // between thousands or a decimal comma, as in "1.234,5" or "0,5".
  let plain = text;
  if (/^[+-]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}\.\d+$|^[+-]?[1-9]\d{0,2}(,\d{2,3})+,\d{3}$/.test(text))
    plain = text.replaceAll(",", "");
  else if (/^[+-]?[1-9]\d{0,2}((\.\d{3})+,\d+|(\.\d{3}){2,})$|^[+-]?\d*,\d+(e[+-]?\d+)?$/i.test(text))
    plain = text.replaceAll(".", "").replace(",", ".");
  if (!/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(plain)) return undefined;
  if (/^[+-]?\d{16,}$/.test(plain) && !Number.isSafeInteger(Number(plain))) {
    throw new InputError(`${what} is ${cell}, which would lose digits as a number; make the field text or a bigint`);
  }
  return Number(plain);
}
