import { useState } from "react";
import { Link, Redirect } from "wouter";

import { useApi, useBudgetLeft, useMay } from "../api/queries";
import type { Reply } from "../api/types";
import { BatchList, isUnderWay, useUploads } from "../batch/BatchList";
import { isLive } from "../debate/reading";
import { Providers } from "../managing/Providers";
import { Spending, useSpending } from "../managing/Spending";
import { useWords } from "../text";
import { DebateList } from "../ui/DebateList";
import { shortened, useTitle } from "../ui/hooks";
import { Figures, Pending, Section, StatusBadge } from "../ui/parts";

const EVERY = { every: 5000 };
const RUNNING_SHOWN = 5;

export function Dashboard() {
  const { t } = useWords();
  const [counts, spending] = [useApi<Reply<"Counts">>("/counts", EVERY), useSpending()];
  const may = useMay("write");
  useTitle(t("dashboard"));
  if (!counts.data || !spending.data) return <Pending query={counts.data ? spending : counts} />;
  const fresh = counts.isFetchedAfterMount && spending.isFetchedAfterMount;
  if (may && fresh && !counts.data.debates && !spending.data.by_day.length) return <Redirect to="/new" replace />;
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
      <Totals counts={counts.data} spent={spending.data.total} />
      <div className="grid items-start gap-6 lg:grid-cols-[1fr_22rem]">
        <div className="min-w-0 space-y-6 lg:order-last">
          <Providers />
          <Running />
        </div>
        <div className="min-w-0 space-y-6">
          <Spending current={spending.data.month} />
          <Recent />
        </div>
      </div>
    </div>
  );
}

function Totals({ counts, spent }: { counts: Reply<"Counts">; spent: Reply<"Cost"> }) {
  const { t, dollars, number, percent } = useWords();
  const [left, admin] = [useBudgetLeft(EVERY.every), useMay("admin")];
  const batches = useUploads().data?.uploads.filter(isUnderWay).length;
  const notes = [
    !admin && left !== null && t("budgetLeft", { left: dollars(left) }),
    admin && t("byEveryone"),
    spent.unpriced_calls > 0 && t("plusUnknown", { count: spent.unpriced_calls }),
  ];
  return (
    <Figures
      figures={[
        [t("thisMonth"), dollars(spent.cost_usd), notes.filter(Boolean).join(", ")],
        [t("stored"), number(counts.debates), t("withoutRows")],
        [t("running"), number(counts.under_way), batches ? t("andBatches", { count: batches }) : ""],
        [
          t("splitShare"),
          counts.voted ? percent(counts.split / counts.voted) : "–",
          t("ofVoted", { count: counts.voted }),
        ],
      ]}
    />
  );
}

function Running() {
  const { t, named } = useWords();
  const [all, setAll] = useState(false);
  const path = `/debates/active?limit=${all ? 1000 : RUNNING_SHOWN}`;
  const { active_debates: active, total = 0 } =
    useApi<Reply<"Active">>(path, { every: all ? 10_000 : 3000, smooth: true }).data ?? {};
  const batches = useUploads().data?.uploads.filter(isUnderWay) ?? [];
  return (
    <Section title={t("running")}>
      {active?.length === 0 && !batches.length && <p className="text-sm text-soft">{t("noneRunning")}</p>}
      <BatchList uploads={batches} />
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
      {total > RUNNING_SHOWN && (
        <button className="button" onClick={() => setAll(!all)}>
          {all ? t("showFewer") : t("showAll", { count: total })}
        </button>
      )}
    </Section>
  );
}

function Recent() {
  const { t } = useWords();
  const latest = useApi<Reply<"Page">>("/debates?limit=30", EVERY).data?.debates;
  const ended = latest?.filter((debate) => !isLive(debate.status)).slice(0, 6) ?? [];
  if (!ended.length) return null;
  return (
    <Section title={t("recent")}>
      <DebateList debates={ended} />
    </Section>
  );
}
