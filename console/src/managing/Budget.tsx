import { useMutation } from "@tanstack/react-query";
import { useState } from "react";

import { api } from "../api/http";
import { refresh } from "../api/queries";
import type { Reply } from "../api/types";
import { useWords } from "../text";
import { Dialog } from "../ui/dialogs";
import { NumberField, numberOf } from "../ui/NumberField";
import { Meter, Problem } from "../ui/parts";

type Owner = Reply<"Owner">;

export function Budget({ owner }: { owner: Owner }) {
  const { t, dollars } = useWords();
  const [editing, setEditing] = useState(false);
  const { name, monthly_budget_usd: budget, spent_this_month_usd: spent } = owner;
  return (
    <div className="space-y-1.5">
      <div className="flex items-center justify-between gap-2 text-sm">
        {t(budget === null ? "spentNoBudget" : "spentOfBudget", { spent: dollars(spent), budget: dollars(budget) })}
        <button className="button" aria-label={t("editBudgetOf", { name })} onClick={() => setEditing(true)}>
          {t("editBudget")}
        </button>
      </div>
      {budget !== null && <Meter share={budget ? spent / budget : 1} full={spent >= 0.9 * budget} />}
      {editing && (
        <Dialog title={t("budgetOf", { name })} onClose={() => setEditing(false)}>
          <BudgetForm owner={owner} />
        </Dialog>
      )}
    </div>
  );
}

function BudgetForm({ owner: { name, monthly_budget_usd: budget } }: { owner: Owner }) {
  const { t } = useWords();
  const save = useMutation({
    mutationFn: (amount: number | null) => api("/owners/budget", { body: { name, monthly_budget_usd: amount } }),
    onSuccess: () => refresh("/owners"),
  });
  return (
    <form
      className="space-y-3"
      onSubmit={(event) => {
        event.preventDefault();
        const form = event.currentTarget;
        const amount = numberOf(new FormData(form).get("budget") as string) ?? null;
        save.mutate(amount, { onSuccess: () => form.closest("dialog")?.close() });
      }}
    >
      <NumberField label={t("monthlyBudget")} name="budget" defaultValue={budget ?? ""} data-first />
      <p className="text-xs text-soft">{t("budgetMeans")}</p>
      <Problem error={save.error} />
      <button className="button primary">{t("save")}</button>
    </form>
  );
}
