// The standard saga for DBOS, behind Node's own HTTP server.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { DBOS } from "@dbos-inc/dbos-sdk";

const STEPS = [
  ["ReserveSeat", "ReleaseSeat"],
  ["OpenAccount", "CloseAccount"],
  ["EnrolInRanking", "LeaveRanking"],
];

// A rejection is a value: DBOS would store and log an exception with its stack.
const step = (name, input) =>
  DBOS.runStep(async () => ({ ok: !(name === "EnrolInRanking" && input.reject) }), { name });

async function saga(input) {
  const undo = [];
  for (const [action, compensation] of STEPS) {
    if (!(await step(action, input)).ok) {
      for (const name of undo) await step(name, input);
      return { status: "compensated" };
    }
    undo.unshift(compensation);
  }
  return { status: "completed" };
}

const workflow = DBOS.registerWorkflow(saga, { name: "benchmark" });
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
    response.statusCode = 500;
    response.end(error.message);
  }
}).listen({ port: Number(process.env.PORT), host: "127.0.0.1" });
