import { useMutation } from "@tanstack/react-query";
import { useRef, useState } from "react";

import { api } from "../api/http";
import { cache, useApi } from "../api/queries";
import type { Reply } from "../api/types";
import { useWords } from "../text";
import { useTitle } from "../ui/hooks";
import { NumberField, numberOf } from "../ui/NumberField";
import { Badge, Confirm, Field, Pending, Problem, Section, Table } from "../ui/parts";

type Token = Reply<"TokenList">["tokens"][number];

const PERMISSIONS = ["read", "write", "admin"] as const;
const refresh = () => cache.invalidateQueries({ queryKey: ["/tokens"] });

export function Tokens() {
  const { t } = useWords();
  const query = useApi<Reply<"TokenList">>("/tokens");
  useTitle(t("tokens"));
  return (
    <div className="space-y-5">
      <h1 className="title">{t("tokens")}</h1>
      <NewToken />
      {query.data ? (
        <Table
          label={t("tokens")}
          columns={[t("name"), t("permission"), t("budgetColumn"), t("hash"), t("expiry"), t("status")]}
        >
          {query.data.tokens.toReversed().map((token) => (
            <Row key={token.hash_prefix} token={token} now={query.dataUpdatedAt} />
          ))}
        </Table>
      ) : (
        <Pending query={query} />
      )}
    </div>
  );
}

function NewToken() {
  const { t, named } = useWords();
  const create = useMutation({
    mutationFn: (body: object) => api<Reply<"TokenCreated">>("/tokens", { body }),
    onSuccess: refresh,
    gcTime: 0,
  });
  const submit = (form: HTMLFormElement) => {
    const { client_name, email, permission, days, budget } = Object.fromEntries(new FormData(form));
    const permissions = PERMISSIONS.slice(0, PERMISSIONS.findIndex((name) => name === permission) + 1);
    const body = {
      client_name,
      email,
      permissions,
      expires_in_days: numberOf(days as string),
      monthly_budget_usd: numberOf(budget as string) ?? null,
    };
    create.mutate(body, { onSuccess: () => form.reset() });
  };
  return (
    <Section card title={t("newToken")}>
      <form
        className="grid items-end gap-4 sm:grid-cols-3"
        onSubmit={(event) => {
          event.preventDefault();
          submit(event.currentTarget);
        }}
      >
        <Field label={t("name")}>
          {(id) => <input id={id} name="client_name" className="input" required maxLength={200} />}
        </Field>
        <Field label={t("email")}>{(id) => <input id={id} name="email" type="email" className="input" />}</Field>
        <Field label={t("permission")}>
          {(id) => (
            <select id={id} name="permission" className="input" defaultValue="write">
              {PERMISSIONS.map((name) => (
                <option key={name} value={name}>
                  {named("permission", name)}
                </option>
              ))}
            </select>
          )}
        </Field>
        <NumberField label={t("days")} name="days" required defaultValue={90} />
        <NumberField label={t("monthlyBudget")} name="budget" placeholder={t("sameCap")} />
        <button className="button primary" disabled={create.isPending}>
          {t("createToken")}
        </button>
      </form>
      <p className="text-xs text-soft">{t("nameHint")}</p>
      <Problem error={create.error} />
      {create.data && <Secret key={create.data.hash} made={create.data} />}
    </Section>
  );
}

function Secret({ made }: { made: Reply<"TokenCreated"> }) {
  const { t } = useWords();
  const field = useRef<HTMLInputElement>(null);
  // A page served over plain HTTP has no clipboard. The token is then left selected.
  const copy = useMutation({
    mutationFn: async () => {
      field.current?.select();
      await navigator.clipboard.writeText(made.raw_token);
    },
  });
  return (
    <div role="status" className="flex items-end gap-2 rounded-lg bg-well p-3">
      <div className="min-w-0 grow">
        <Field label={t("shownOnce", { name: made.client_name })}>
          {(id) => <input id={id} ref={field} readOnly value={made.raw_token} className="input font-mono" />}
        </Field>
      </div>
      <button className="button" onClick={() => copy.mutate()}>
        {t(copy.isSuccess ? "copied" : "copy")}
      </button>
    </div>
  );
}

function Row({ token, now }: { token: Token; now: number }) {
  const { t, named, dollars, date } = useWords();
  const [asking, setAsking] = useState(false);
  const revoke = useMutation({
    mutationFn: () => api(`/tokens/${token.hash_prefix}`, { method: "DELETE" }),
    onSuccess: refresh,
  });
  const { client_name: name, expires_at, monthly_budget_usd: budget } = token;
  const ended = token.revoked ? t("revoked") : expires_at && Date.parse(expires_at) < now ? t("expired") : "";
  return (
    <tr className="whitespace-nowrap *:align-middle">
      <td>
        {name} <span className="text-soft">{token.email}</span>
      </td>
      <td>{named("permission", PERMISSIONS.findLast((held) => token.permissions.includes(held)) ?? "read")}</td>
      <td>{budget ? dollars(budget) : "–"}</td>
      <td className="font-mono text-xs">{token.hash_prefix}</td>
      <td>{expires_at ? date(expires_at) : t("never")}</td>
      <td className="sticky right-0 bg-card whitespace-normal">
        {ended ? (
          <Badge>{ended}</Badge>
        ) : (
          <button className="button" aria-label={t("revokeOne", { name })} onClick={() => setAsking(true)}>
            {t("revoke")}
          </button>
        )}
        <Problem error={revoke.error} />
        {asking && (
          <Confirm
            question={t("revokeSure", { name })}
            action={t("revoke")}
            onYes={() => revoke.mutate()}
            onClose={() => setAsking(false)}
          />
        )}
      </td>
    </tr>
  );
}
