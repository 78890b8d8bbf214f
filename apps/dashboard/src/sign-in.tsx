import { useMutation } from "@tanstack/preact-query";
import { useState } from "preact/hooks";
import { connect, token } from "./api.ts";

export const Brand = () => (
  <span class="brand">
    <img src="icon.svg" alt="" width="18" height="18" />
    reshard
  </span>
);

export function SignIn({ why, onAccepted }: { why?: string; onAccepted(): void }) {
  const [text, setText] = useState("");
  const { mutate, error, isPending } = useMutation({
    async mutationFn(bearer: string) {
      // fetch throws on a character that a header cannot carry. With a space in its place, the API refuses the token.
      await connect({ bearer: bearer.replace(/[^!-~\u00a1-\u00ff]/g, " ") })("GET /whoami");
      token.set(bearer);
    },
    onSuccess: onAccepted,
  });
  const problem = error?.code === "unauthorized" ? "That token is wrong." : (error?.message ?? why);
  return (
    <main class="gate">
      <form
        class="card"
        onSubmit={(event) => {
          event.preventDefault();
          mutate(text.trim());
        }}
      >
        <h1>
          <Brand />
        </h1>
        <label for="token">Token</label>
        <input
          id="token"
          type="password"
          required
          autofocus
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
        {problem && (
          <p role="alert" class="notice bad">
            {problem}
          </p>
        )}
        <button type="submit" class="primary" disabled={isPending}>
          Sign in
        </button>
        <p class="quiet">
          Give <code>RESHARD_TOKEN</code>, or <code>RESHARD_READ_TOKEN</code> to look without changing
          anything. It is kept until this tab closes.
        </p>
      </form>
    </main>
  );
}
