const [chat, status, composer, message, send] = ["chat", "status", "composer", "message", "send"].map(
  (id) => document.getElementById(id),
);
const user = (localStorage.user ??= crypto.randomUUID());
const messages = [];

// Text goes in as text, so nothing that a model writes can run here.
function add(parent, tag, className, textContent = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent }));
}

async function* post(path, body) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(response.statusText);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done; ) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    for (const line of lines.map((text) => JSON.parse(text))) {
      if (line.error) throw new Error(line.error);
      yield line;
    }
  }
}

// Returns the reply that the chat goes on from.
async function ask(question, row) {
  const replies = [];
  let id;
  for await (const piece of post("/chat", { user, messages: [...messages, question] })) {
    id = piece.id;
    while (replies.length <= piece.index) replies.push(add(add(row, "div", "reply"), "span", ""));
    replies[piece.index].append(piece.text);
    composer.scrollIntoView({ block: "nearest" });
  }
  return (replies.length === 2 ? await choose(id, replies, row) : replies[0]).textContent;
}

async function choose(id, replies, row) {
  status.textContent = "Which reply is better?";
  const index = await new Promise((resolve) => {
    replies.forEach((reply, place) => {
      add(reply.parentNode, "button", "", `Keep reply ${"AB"[place]}`).onclick = () => resolve(place);
    });
  });
  row.querySelectorAll("button").forEach((button) => button.remove());
  replies[1 - index].parentNode.remove();
  const winner = "ab"[index];
  try {
    for await (const ballot of post("/vote", { id, winner })) {
      status.textContent = `You kept ${ballot[winner]}. ${ballot.explanation ?? "Your vote counts."}`;
    }
  } catch (error) {
    status.textContent = `Your vote was not counted. ${error.message}`;
  }
  return replies[index];
}

composer.addEventListener("submit", async (event) => {
  event.preventDefault();
  const question = { role: "user", content: message.value };
  const shown = [add(chat, "p", "question", question.content), add(chat, "div", "replies")];
  [message.value, status.textContent, send.disabled] = ["", "", true];
  try {
    const content = await ask(question, shown[1]);
    messages.push(question, { role: "assistant", content });
  } catch (error) {
    shown.forEach((element) => element.remove());
    message.value ||= question.content;
    status.textContent = error.message;
  }
  send.disabled = false;
  message.focus();
});
