// The base of the classes that make up a `Store`. Each of them holds the SQL of one subject, written once for both
// databases.
import type { Driver, Sql, SqlStatement, TransactOptions } from "./driver.ts";

export abstract class Queries<Connection extends Sql = Driver> {
  protected readonly sql: Connection;

  constructor(sql: Connection) {
    this.sql = sql;
  }

  protected async firstRow<Row>(...statement: SqlStatement): Promise<Row | undefined> {
    return (await this.sql.query<Row>(...statement))[0];
  }

  /**
   * Runs one statement as a transaction. Unlike a plain query, a transaction waits until all that it wrote or found is
   * durable, whatever the server's settings are.
   */
  protected async write(statement: SqlStatement, options?: TransactOptions): Promise<unknown[]> {
    return (await this.sql.transact([statement], options))[0]!;
  }
}
