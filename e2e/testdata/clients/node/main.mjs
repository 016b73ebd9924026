import OpenAI from "openai";

const client = new OpenAI();
const { data: models } = await client.models.list();
console.log("models:", models.map((model) => model.id).join());

const messages = [{ role: "user", content: 'refund {"order_id": "1001"}' }];
const question = (await client.chat.completions.create({ model: "bot", messages })).choices[0].message;
console.log("asked:", question.content);

messages.push(question, { role: "user", content: "yes" });
const stream = client.chat.completions.stream({ model: "bot", messages, stream_options: { include_usage: true } });
console.log("streamed:", await stream.finalContent());

await client.chat.completions.create({ model: "nobody", messages }).catch((error) => console.log("error:", error.status, error.code));
