import { Link } from "wouter";

import { useHealth, useModelName } from "../api/queries";
import { useWords } from "../text";
import { HealthBadge } from "../ui/HealthBadge";
import { shortened } from "../ui/hooks";
import { Pending, Section } from "../ui/parts";

export function Providers() {
  const { t, named, date } = useWords();
  const [query, modelName] = [useHealth(), useModelName()];
  const providers = query.data?.providers.filter(({ status }) => status !== "not_configured");
  return (
    <Section card title={t("providers")}>
      {!providers && <Pending query={query} />}
      {providers?.length === 0 && <p className="text-sm text-soft">{t("noProvider")}</p>}
      {providers?.map((health) => (
        <div key={health.models.join()} className="space-y-0.5 text-xs text-soft">
          <p className="flex items-center justify-between gap-2 text-sm text-ink">
            {health.provider} <HealthBadge health={health} />
          </p>
          <p>{shortened(health.models.map(modelName).join(", "), 120)}</p>
          {health.last_call_at && <p>{t("lastCall", { time: date(health.last_call_at) })}</p>}
          {Object.entries(health.failing).map(([model, cause]) => (
            <p key={model} className="text-bad">
              {`${modelName(model)} · ${named("cause", cause, t("cause.rejected"))}`}
            </p>
          ))}
        </div>
      ))}
      <Link href="/activity?failures" className="link text-sm">
        {t("seeFailures")}
      </Link>
    </Section>
  );
}
