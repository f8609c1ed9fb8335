import { useBudgetLeft, useModelName } from "../api/queries";
import type { Reply } from "../api/types";
import { useWords } from "../text";
import { Failing } from "../ui/Failing";
import { Notice } from "../ui/parts";

interface Props {
  estimate: Reply<"BatchEstimate">;
  stale: boolean;
  onBudget: (budget: string) => void;
}

export function BatchPrice({ estimate, stale, onBudget }: Props) {
  const { t, dollars } = useWords();
  const [modelName, left] = [useModelName(), useBudgetLeft()];
  const { cost_usd: cost, suggested_budget_usd: budget, answered } = estimate;
  const calls = t("calls", { count: estimate.calls });
  const notes = [
    t("toAsk", { count: estimate.to_ask }),
    answered > 0 && t("alreadyAnswered", { count: answered }),
    estimate.models.map(modelName).join(", "),
  ];
  return (
    <div className="space-y-2 text-sm text-soft" aria-busy={stale}>
      <p role="status" className="px-1">
        <strong className="font-medium text-ink">
          {t(cost === null ? "priceNone" : cost ? "price" : "priceFree", { cost: dollars(cost), calls })}
        </strong>
        {notes.filter(Boolean).map((note) => ` · ${note}`)}
      </p>
      <Failing models={estimate.models} />
      {left !== null && left < (cost ?? 0) && <Notice tone="warn">{t("budgetTooLow", { left: dollars(left) })}</Notice>}
      {estimate.over_limit && (
        <Notice tone="warn">
          {t("needsBudget")}{" "}
          {budget && (
            <button type="button" className="button" onClick={() => onBudget(String(budget))}>
              {t("allowBudget", { budget: dollars(budget) })}
            </button>
          )}
        </Notice>
      )}
    </div>
  );
}

export function Warnings({ warnings }: { warnings: Reply<"Notice">[] }) {
  return (
    <ul className="space-y-1 px-1 text-sm text-soft empty:hidden">
      {warnings.map(({ code, message }) => (
        <li key={code}>{message}</li>
      ))}
    </ul>
  );
}
