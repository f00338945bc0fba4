// The base of the classes that make up a `Store`. Each of them holds the SQL of one subject, written once for both
// databases.
import type { CallerTransaction, Driver, Select, Sql, SqlStatement, TransactOptions } from "./driver.ts";

export abstract class Queries<Connection extends Sql = Driver> {
  protected readonly sql: Connection;

  constructor(sql: Connection) {
    this.sql = sql;
  }

  protected async firstRow<Row>(...statement: SqlStatement): Promise<Row | undefined> {
    return (await this.sql.query<Row>(...statement))[0];
  }

  /** With `tx`, the rows that the caller's transaction has written are read too. */
  protected queryIn<Row>(tx: CallerTransaction | undefined, select: Select, ...params: unknown[]): Promise<Row[]> {
    return tx ? tx.read(select, ...params) : this.sql.query(select("true"), ...params);
  }

  /**
   * Runs one statement as a transaction. Unlike a plain query, a transaction waits until all that it wrote or found is
   * durable, whatever the server's settings are.
   */
  protected async write(statement: SqlStatement, options?: TransactOptions): Promise<unknown[]> {
    return (await this.sql.transact([statement], options))[0]!;
  }
}
