// The error for data that the database rejects. A node sends a refused batch again in two halves, and a client reports
// a refused start to the user.
import { StoreError } from "./driver.ts";

/**
 * The store works, but will not accept the data of this call, however often it is sent. A smaller part of the call may
 * succeed. An earlier copy of the call, whose answer was lost, may have been stored.
 */
export class RefusedError extends StoreError {
  /** The database's own words, without its address. */
  readonly reason: string;

  constructor(location: string, reason: string, options?: ErrorOptions) {
    super(`the database ${location} refused: ${reason}`, options);
    this.reason = reason;
  }
}
