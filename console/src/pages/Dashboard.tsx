import { useState } from "react";
import { Link, Redirect } from "wouter";

import { useApi, useHealth, useIdentity, useMay } from "../api/queries";
import type { Listed, Reply } from "../api/types";
import { isLive } from "../debate/reading";
import { useWords } from "../text";
import { DebateList } from "../ui/DebateList";
import { HealthBadge } from "../ui/HealthBadge";
import { shortened, useTitle } from "../ui/hooks";
import { Pending, Section, StatusBadge } from "../ui/parts";

const LATEST = 200;
const DAYS = 14;

export function Dashboard() {
  const { t } = useWords();
  const query = useApi<Reply<"Page">>(`/debates?limit=${LATEST}`, { every: 15_000 });
  const may = useMay("write");
  useTitle(t("dashboard"));
  if (!query.data) return <Pending query={query} />;
  const { debates, total } = query.data;
  const ended = debates.filter((debate) => !isLive(debate.status));
  if (!total && may && !query.isFetching) return <Redirect to="/new" replace />;
  return (
    <div className="space-y-6">
      <div className="flex items-center justify-between">
        <h1 className="title">{t("dashboard")}</h1>
        {may && (
          <Link href="/new" className="button primary">
            {t("newQuestion")}
          </Link>
        )}
      </div>
      <Figures debates={debates} total={total} />
      <div className="grid items-start gap-6 lg:grid-cols-[1fr_22rem]">
        <div className="min-w-0 space-y-6">
          <Running />
          <Section title={t("recent")}>
            {ended.length ? (
              <DebateList debates={ended.slice(0, 6)} />
            ) : (
              <p className="text-sm text-soft">{t("nothingYet")}</p>
            )}
          </Section>
        </div>
        <div className="min-w-0 space-y-4">
          <Timeline debates={debates} partial={total > debates.length} />
          <Providers />
        </div>
      </div>
    </div>
  );
}

function Figures({ debates, total }: { debates: Listed[]; total: number }) {
  const { t, dollars, number, code } = useWords();
  const me = useIdentity().data;
  const votes = debates.filter(({ verdict }) => verdict && verdict.type !== "unopposed");
  const split = votes.filter(({ verdict }) => verdict?.type !== "consensus").length;
  const unpriced = debates.filter((debate) => debate.cost_usd === null).length;
  const scope = [
    total > debates.length && t("ofLatest", { count: debates.length }),
    unpriced && t("plusUnknown", { count: unpriced }),
  ];
  const tokens = debates.reduce((sum, debate) => sum + debate.total_tokens, 0);
  const figures = [
    [t("stored"), number(total), total > debates.length ? "" : t("tokenCount", { count: tokens })],
    [
      t("splitShare"),
      votes.length ? (split / votes.length).toLocaleString(code, { style: "percent" }) : "–",
      t("ofVoted", { count: votes.length }),
    ],
    [
      t("spend"),
      dollars(debates.reduce((sum, debate) => sum + (debate.cost_usd ?? 0), 0)),
      scope.filter(Boolean).join(", "),
    ],
    [
      t("thisMonth"),
      dollars(me?.spent_this_month_usd),
      me?.monthly_budget_usd ? t("ofBudget", { amount: dollars(me.monthly_budget_usd) }) : t("withCutCalls"),
    ],
  ];
  return (
    <dl className="grid grid-cols-2 gap-3 lg:grid-cols-4">
      {figures.map(([name, value, note]) => (
        <div key={name} className="card">
          <dt className="text-sm text-soft">{name}</dt>
          <dd className="font-serif text-2xl sm:text-3xl">{value}</dd>
          <dd className="text-xs text-soft">{note}</dd>
        </div>
      ))}
    </dl>
  );
}

function Running() {
  const { t, named } = useWords();
  const active = useApi<Reply<"Active">>("/debates/active?limit=20", { every: 3000 }).data?.active_debates;
  return (
    <Section title={t("running")}>
      {active?.length === 0 && <p className="text-sm text-soft">{t("noneRunning")}</p>}
      {active?.map(({ id, question, status, phase, current_round, total_tokens }) => (
        <Link key={id} href={`/debates/${id}`} className="card block space-y-1 py-3 hover:border-edge">
          <p dir="auto">{shortened(question, 160)}</p>
          <p className="text-xs text-soft">
            <StatusBadge status={status} />{" "}
            {phase === "debate" ? t("round", { number: current_round }) : named("phase", phase)} ·{" "}
            {t("tokenCount", { count: total_tokens })}
          </p>
        </Link>
      ))}
    </Section>
  );
}

function Timeline({ debates, partial }: { debates: Listed[]; partial: boolean }) {
  const { t, day, dollars } = useWords();
  const [today] = useState(() => new Date());
  const days = Array.from({ length: DAYS }, (_, rank) => {
    const date = new Date(today.getFullYear(), today.getMonth(), today.getDate() - DAYS + 1 + rank);
    const own = debates.filter((debate) => new Date(debate.created_at).toDateString() === date.toDateString());
    const cost = dollars(own.reduce((sum, debate) => sum + (debate.cost_usd ?? 0), 0));
    const name = day(date.getTime());
    return { name, count: own.length, told: `${name}, ${t("debateCount", { count: own.length })}, ${cost}` };
  });
  const most = Math.max(1, ...days.map(({ count }) => count));
  return (
    <Section card title={t("timeline")}>
      <div className="flex h-28 items-end gap-1">
        {days.map(({ name, count, told }) => (
          <div
            key={name}
            role="img"
            aria-label={told}
            title={told}
            className="flex h-full min-w-0 flex-1 flex-col justify-end text-center text-[10px] text-soft"
          >
            {count || ""}
            <div
              className={`min-h-0.5 rounded-t-sm ${count ? "bg-accent" : "bg-line"}`}
              style={{ height: `${(count / most) * 85}%` }}
            />
          </div>
        ))}
      </div>
      <p className="flex justify-between text-xs text-soft">
        <span>{days[0]?.name}</span>
        {partial && <span>{t("ofLatest", { count: debates.length })}</span>}
        <span>{days.at(-1)?.name}</span>
      </p>
    </Section>
  );
}

function Providers() {
  const { t } = useWords();
  const query = useHealth();
  const providers = query.data?.providers.filter(({ status }) => status !== "not_configured");
  return (
    <Section card title={t("providers")}>
      {!providers && <Pending query={query} />}
      {providers?.length === 0 && <p className="text-sm text-soft">{t("noProvider")}</p>}
      {providers?.map((health) => (
        <div key={health.models.join()} className="text-sm">
          <p className="flex items-center justify-between gap-2">
            {health.provider} <HealthBadge health={health} />
          </p>
          <p className="text-xs text-soft">{shortened(health.models.join(", "), 120)}</p>
        </div>
      ))}
    </Section>
  );
}
