// Requests take turns, so quick keys reach the disk in order and no answer is stale.

let last = Promise.resolve();

export function ask(route, body) {
  const turn = last.then(() => request(route, body));
  last = turn.catch(() => {});
  return turn;
}

async function request(route, body) {
  const post = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`api/${route}`, post).catch(() => {
    throw new Error("the review has stopped. Start it again, and open the address that it prints.");
  });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : "see the terminal that runs the review.");
}
