// Calls to the server, through the console's process. The key stays in this tab.

const KEY = "palate key";

export const session = Object.assign(new EventTarget(), {
  hasKey: () => sessionStorage.getItem(KEY) !== null,
  signIn: (key) => sessionStorage.setItem(KEY, key),
  signOut: () => sessionStorage.removeItem(KEY),
});

const wantsKey = (error) => ["UNAUTHENTICATED", "PERMISSION_DENIED"].includes(error.code);

export async function call(method, request = {}) {
  const headers = { "Content-Type": "application/json" };
  if (session.hasKey()) headers.Authorization = `Bearer ${sessionStorage.getItem(KEY)}`;
  let response, answer;
  try {
    response = await fetch(`api/${method}`, { method: "POST", headers, body: JSON.stringify(request) });
    answer = await response.json();
  } catch {
    throw new Error("the console does not answer; see that `palate console` is running");
  }
  if (response.ok) return answer;
  const error = Object.assign(new Error(answer.message), { code: answer.code });
  if (wantsKey(error)) session.dispatchEvent(new CustomEvent("refused", { detail: error }));
  throw error;
}

/** Runs `step` until the signal aborts, but not in a hidden tab. It may return a shorter pause. */
export async function repeat(signal, seconds, step) {
  while (!signal.aborted) {
    const pause = document.hidden ? 0.5 : ((await step()) ?? seconds);
    await new Promise((resolve) => setTimeout(resolve, 1000 * pause));
  }
}

/** Gives a function whose every call makes the test that an earlier call returned false. */
export function turns() {
  let latest = 0;
  return () => {
    const own = ++latest;
    return () => own === latest;
  };
}
