// The standard saga for DBOS, behind Node's own HTTP server.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { DBOS } from "@dbos-inc/dbos-sdk";
import { answer, saga } from "./saga.js";

const step = (command) => DBOS.runStep(async () => answer(command), { name: command.name });
const workflow = DBOS.registerWorkflow((input) => saga(input, step), { name: "benchmark" });

DBOS.setConfig({
  name: "benchmark",
  systemDatabaseUrl: process.env.DATABASE_URL,
  systemDatabasePoolSize: 10,
  enableOTLP: false,
  tracingEnabled: false,
  logLevel: "warn",
});
await DBOS.launch();

createServer(async (request, response) => {
  if (request.method === "GET") return response.end();
  try {
    const input = await json(request);
    const id = request.headers["idempotency-key"];
    response.end(JSON.stringify(await DBOS.withNextWorkflowID(id, () => workflow(input))));
  } catch (error) {
    response.statusCode = error.message === "compensated" ? 409 : 500;
    response.end(error.message);
  }
}).listen({ port: Number(process.env.PORT), host: "127.0.0.1", backlog: 4096 });
