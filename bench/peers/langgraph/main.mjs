// The workload of bench/speed on LangGraph.js, with its conversations in Postgres.
import { createInterface } from "node:readline";
import { tool } from "@langchain/core/tools";
import { createReactAgent } from "@langchain/langgraph/prebuilt";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { ChatOpenAI } from "@langchain/openai";

const backend = process.env.BACKEND;
const workload = await (await fetch(`${backend}/workload`)).json();
const lookUp = async (args) => (await fetch(`${backend}/tool`, { method: "POST", body: JSON.stringify(args) })).text();
const checkpointer = PostgresSaver.fromConnString(process.env.DATABASE_URL);
await checkpointer.setup();
const agent = createReactAgent({
  llm: new ChatOpenAI({ model: "main", apiKey: "none", configuration: { baseURL: `${backend}/v1` } }),
  tools: workload.tools.map(({ name, description, parameters }) => tool(lookUp, { name, description, schema: parameters })),
  prompt: workload.instructions,
  checkpointer,
});
console.error("LangGraph is ready");

for await (const line of createInterface({ input: process.stdin })) {
  const load = JSON.parse(line);
  const latencies = [];
  let next = 0;
  const play = async () => {
    while (next < load.users) {
      const config = { configurable: { thread_id: load.prefix + next++ }, durability: "exit" };
      for (let turn = 0; turn < load.turns; turn++) {
        const order = String(1e6 + Math.floor(Math.random() * 9e6));
        const began = process.hrtime.bigint();
        const { messages } = await agent.invoke({ messages: [{ role: "user", content: workload.question.replace("%d", order) }] }, config);
        if (!messages.at(-1).content.includes(order)) throw new Error(`a turn got the answer ${messages.at(-1).content}`);
        latencies.push(Number(process.hrtime.bigint() - began));
      }
    }
  };
  await Promise.all(Array.from({ length: load.at_once }, play));
  console.log(JSON.stringify(latencies));
}
