// Prints the service's alerts as they are stored. It waits while another node takes over.
import { connect } from "flyball";

const engine = await connect();
for await (const { output, error } of engine.results("motion")) {
  if (error) console.error(error.message);
  else for (const alert of output as unknown[]) console.log(JSON.stringify(alert));
}
await engine.close();
