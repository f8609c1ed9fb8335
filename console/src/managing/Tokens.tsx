import { useMutation } from "@tanstack/react-query";
import { useState } from "react";

import { api } from "../api/http";
import { refresh, useIdentity } from "../api/queries";
import type { Reply } from "../api/types";
import { useWords } from "../text";
import { Confirm } from "../ui/dialogs";
import { NumberField, numberOf } from "../ui/NumberField";
import { Badge, Field, Problem, Section } from "../ui/parts";
import { Secret } from "../ui/Secret";

export type Token = Reply<"TokenList">["tokens"][number];

const PERMISSIONS = ["read", "write", "admin"] as const;
const changed = () => Promise.all([refresh("/tokens"), refresh("/owners")]);

export const works = ({ revoked, expires_at: end }: Token, now: number) => !revoked && !(end && Date.parse(end) < now);

export function NewToken({ owners }: { owners: string[] }) {
  const { t, named } = useWords();
  const create = useMutation({
    mutationFn: (body: object) => api<Reply<"TokenCreated">>("/tokens", { body }),
    onSuccess: changed,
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
          {(id) => (
            <input
              id={id}
              name="client_name"
              className="input"
              list="owners"
              autoComplete="off"
              required
              maxLength={200}
            />
          )}
        </Field>
        <datalist id="owners">
          {owners.map((name) => (
            <option key={name} value={name} />
          ))}
        </datalist>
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
      {create.data && (
        <Secret
          key={create.data.hash}
          label={t("shownOnce", { name: create.data.client_name })}
          value={create.data.raw_token}
        />
      )}
    </Section>
  );
}

/** The `last` admin token that works is not offered for revocation. */
export function TokenLine({ token, now, last }: { token: Token; now: number; last: boolean }) {
  const { t, named, date } = useWords();
  const [asking, setAsking] = useState(false);
  const revoke = useMutation({
    mutationFn: () => api(`/tokens/${token.hash_prefix}`, { method: "DELETE" }),
    onSuccess: changed,
  });
  const { client_name: name, expires_at: end } = token;
  const mine = useIdentity().data?.hash_prefix === token.hash_prefix;
  const permission = named("permission", PERMISSIONS.findLast((held) => token.permissions.includes(held)) ?? "read");
  return (
    <li className="flex flex-wrap items-center gap-x-3 gap-y-1 py-2 text-sm">
      <div className="min-w-0 grow basis-40">
        {permission} <span className="text-soft">{token.email}</span>{" "}
        {mine && <Badge tone="accent">{t("thisToken")}</Badge>}
        <span className="block text-xs text-soft">
          <code>{token.hash_prefix}</code> · {end ? t("linkUntil", { time: date(end) }) : t("linkForEver")}
        </span>
      </div>
      {!works(token, now) ? (
        <Badge>{t(token.revoked ? "revoked" : "expired")}</Badge>
      ) : last && mine ? (
        <p className="text-xs text-soft">{t("lastAdmin")}</p>
      ) : (
        <button className="button" aria-label={t("revokeOne", { name })} onClick={() => setAsking(true)}>
          {t("revoke")}
        </button>
      )}
      <Problem error={revoke.error} />
      {asking && (
        <Confirm title={t("revoke")} onYes={() => revoke.mutate()} onClose={() => setAsking(false)}>
          <p>{t(mine ? "revokeMine" : "revokeSure", { name, hash: token.hash_prefix })}</p>
        </Confirm>
      )}
    </li>
  );
}
