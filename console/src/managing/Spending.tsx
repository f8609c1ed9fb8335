// A month's spending: by day, by owner and by model.
import { ChevronLeft, ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";

import { useApi, useMay, useModelName } from "../api/queries";
import type { Reply } from "../api/types";
import { useWords } from "../text";
import { Downloads } from "../ui/Downloads";
import { Meter, Pending, Section, Table } from "../ui/parts";

type Month = Reply<"Spending">;

export const useSpending = (month = "") => useApi<Month>(`/spending?month=${month}`, { every: 5000, smooth: true });

function shifted(month: string, by: number) {
  const first = new Date(month);
  first.setUTCMonth(first.getUTCMonth() + by);
  return first.toISOString().slice(0, 7);
}

export function Spending({ current }: { current: string }) {
  const { t, month: monthName, dollars } = useWords();
  const [back, setBack] = useState(0);
  const query = useSpending(back ? shifted(current, -back) : "");
  const [modelName, admin] = [useModelName(), useMay("admin")];
  if (!query.data) return <Pending query={query} />;
  const { month, total, by_owner, by_model } = query.data;
  const file = { label: "CSV", path: `/spending/lines?format=csv&month=${month}`, name: `spending-${month}.csv` };
  return (
    <Section title={t("spending")}>
      <div className="card space-y-4">
        <div className="flex flex-wrap items-center gap-x-1 gap-y-2">
          <p role="status" className="mr-auto">
            <strong className="font-serif text-xl font-normal">{`${monthName(month)} · ${dollars(total.cost_usd)}`}</strong>
            <span className="block text-xs text-soft">
              {t("calls", { count: total.calls })}
              {total.unpriced_calls > 0 && `, ${t("unpriced", { count: total.unpriced_calls })}`}
            </span>
          </p>
          <div className="flex gap-1">
            <button className="button quiet" aria-label={t("monthBefore")} onClick={() => setBack(back + 1)}>
              <ChevronLeft className="size-4" />
            </button>
            <button
              className="button quiet aria-disabled:opacity-40"
              aria-label={t("monthAfter")}
              aria-disabled={!back}
              onClick={() => setBack(Math.max(0, back - 1))}
            >
              <ChevronRight className="size-4" />
            </button>
            <Downloads label={t("export")} files={[file]} />
          </div>
        </div>
        <Days spending={query.data} />
      </div>
      {by_model.length > 0 && (
        <div className={`grid items-start gap-3 ${admin ? "md:grid-cols-2" : ""}`}>
          {admin && (
            <Shares
              title={t("owner")}
              costs={by_owner}
              nameOf={(name) =>
                name ? (
                  <Link href={`/debates?owner=${encodeURIComponent(name)}`} className="link">
                    {name}
                  </Link>
                ) : (
                  t("noOwner")
                )
              }
            />
          )}
          <Shares title={t("model")} costs={by_model} nameOf={(name) => modelName(name) || t("notItemised")} />
        </div>
      )}
    </Section>
  );
}

/** Where every model is free, it shows calls. */
function Days({ spending: { month, total, by_day } }: { spending: Month }) {
  const { t, day, dollars } = useWords();
  const last = new Date(new Date(shifted(month, 1)).getTime() - 1).getUTCDate();
  const days = Array.from({ length: last }, (_, rank) => {
    const name = `${month}-${String(rank + 1).padStart(2, "0")}`;
    const { cost_usd: cost = 0, calls = 0 } = by_day.find((one) => one.name === name) ?? {};
    const told = `${day(name)} · ${dollars(cost)} · ${t("calls", { count: calls })}`;
    return { name, told, height: total.cost_usd ? cost : calls };
  });
  const most = Math.max(...days.map(({ height }) => height));
  const said = days.filter(({ height }) => height).map(({ told }) => told);
  return (
    <figure className="space-y-1 text-xs text-soft">
      <figcaption>
        {most > 0
          ? t("busiestDay", { most: total.cost_usd ? dollars(most) : t("calls", { count: most }) })
          : t("noCalls")}
      </figcaption>
      <div role="img" aria-label={[t("byDay"), ...said].join(". ")} className="flex h-28 items-end gap-px sm:gap-1">
        {days.map(({ name, told, height }) => (
          <div key={name} title={told} className="flex h-full min-w-0 flex-1 items-end hover:bg-well">
            <div
              className={`min-h-0.5 w-full rounded-t-sm ${height ? "bg-accent" : "bg-line"}`}
              style={{ height: `${most && (100 * height) / most}%` }}
            />
          </div>
        ))}
      </div>
      <p aria-hidden className="flex justify-between">
        {[1, Math.ceil(last / 2), last].map((number) => (
          <span key={number}>{day(days[number - 1]?.name ?? month)}</span>
        ))}
      </p>
    </figure>
  );
}

function Shares({
  title,
  costs,
  nameOf,
}: {
  title: string;
  costs: Month["by_model"];
  nameOf: (name: string) => ReactNode;
}) {
  const { t, number, dollars } = useWords();
  const most = costs[0]?.cost_usd;
  return (
    <Table label={title} columns={[title, t("callColumn"), t("cost")]} figures={1}>
      {costs.map(({ name, cost_usd: cost, calls, failed_calls: failed, unpriced_calls: unpriced }) => (
        <tr key={name}>
          <td className="w-full space-y-1 wrap-anywhere">
            <p>{nameOf(name)}</p>
            {Boolean(most) && <Meter share={cost / (most ?? 1)} />}
          </td>
          <td className="figure">
            {number(calls)}
            {failed > 0 && <span className="block text-xs text-bad">{t("failedCalls", { count: failed })}</span>}
          </td>
          <td className="figure">
            {unpriced && !cost ? t("unknownPrice") : dollars(cost)}
            {unpriced > 0 && cost > 0 && <span className="block text-xs text-soft">+ {t("unknownPrice")}</span>}
          </td>
        </tr>
      ))}
    </Table>
  );
}
