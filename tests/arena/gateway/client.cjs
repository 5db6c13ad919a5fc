// OpenAI's client for Node against the gateway: node client.cjs BASE_URL KEY [MODEL]
// With MODEL, it only chats with that one. Otherwise it expects the test's scripted models.
const assert = require("node:assert/strict");
const { OpenAI } = require("openai");

const [baseURL, apiKey, realModel] = process.argv.slice(2);
const client = new OpenAI({ baseURL, apiKey, maxRetries: 0 });
const messages = [{ role: "user", content: "What is the capital of France?" }];
const ask = (model, rest, options) =>
  client.chat.completions.create({ model, messages, ...rest }, options);

async function chat(model) {
  const whole = await ask(model, { max_tokens: 12 });
  const streamed = await client.chat.completions
    .stream({ model, messages, max_tokens: 12, stream_options: { include_usage: true } })
    .finalChatCompletion();
  for (const answer of [whole, streamed]) {
    assert.match(answer.choices[0].message.content, /Paris/);
    assert.ok(answer.usage.completion_tokens > 0);
  }
  await assert.rejects(ask("gpt-4o"), OpenAI.NotFoundError);
}

async function scripted() {
  await chat("champion");
  assert.equal((await client.models.list()).data[0].id, "champion");

  const tools = [{ type: "function", function: { name: "weather" } }];
  const called = await client.chat.completions
    .stream({ model: "champion", messages, tools })
    .finalChatCompletion();
  const cities = called.choices[0].message.tool_calls.map(
    (call) => JSON.parse(call.function.arguments).city,
  );
  assert.deepEqual(cities, ["Oslo", "Rome"]);

  await assert.rejects(ask("champion", { n: 3 }), { status: 400, param: "n" });
  await assert.rejects(ask("busy_v1"), OpenAI.InternalServerError);
  assert.equal((await ask("busy_v1", {}, { maxRetries: 1 })).model, "busy_v1");
  const broken = await ask("broken_v1", { stream: true });
  await assert.rejects(async () => {
    for await (const chunk of broken) assert.equal(chunk.model, "broken_v1");
  }, OpenAI.APIError);
}

(realModel ? chat(realModel) : scripted()).then(() => console.log("passed"));
