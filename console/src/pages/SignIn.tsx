import { useMutation } from "@tanstack/react-query";
import { useState } from "react";

import { api, ApiError } from "../api/http";
import { refused, token, useKept } from "../kept";
import { useWords } from "../text";
import { useTitle } from "../ui/hooks";
import { Field, Notice, Problem, Tick } from "../ui/parts";

export function SignIn() {
  const { t } = useWords();
  const [typed, setTyped] = useState("");
  const [lasting, setLasting] = useState(true);
  useTitle(t("signIn"));
  const signIn = useMutation({
    mutationFn: async () => {
      const given = typed.trim().replace(/^Bearer /i, "");
      // A header cannot hold such a character, and the browser's refusal would read as a server that is down.
      if (!/^[ -~]+$/.test(given)) throw new ApiError("", 401);
      await api("/whoami", { as: given });
      refused.set(null);
      token.set(given, lasting);
    },
  });
  const sentHere = useKept(refused) !== null && signIn.isIdle;
  const wrong = signIn.error instanceof ApiError && signIn.error.status === 401;
  return (
    <form
      className="card mx-auto mt-6 max-w-md space-y-4 sm:mt-16 sm:p-8"
      onSubmit={(event) => {
        event.preventDefault();
        signIn.mutate();
      }}
    >
      <h1 className="title">{t("tagline")}</h1>
      <Field label={t("token")}>
        {(id) => (
          <input
            id={id}
            type="password"
            className="input"
            required
            autoFocus
            autoComplete="current-password"
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
        )}
      </Field>
      <Tick label={t("remember")} value={lasting} onChange={setLasting} />
      {sentHere && <Notice tone="warn">{t("signedOut")}</Notice>}
      {wrong ? <Notice tone="bad">{t("badToken")}</Notice> : <Problem error={signIn.error} />}
      <button className="button primary w-full" disabled={signIn.isPending}>
        {t("signIn")}
      </button>
      <p className="text-sm text-soft">
        {t("tokenHint")} <code className="whitespace-nowrap">hemicycle token create NAME</code>
      </p>
    </form>
  );
}
