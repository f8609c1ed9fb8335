import { useMemo } from "react";
import { Link, Redirect, useLocation } from "wouter";

import { ApiError } from "../api/http";
import { cache, debatePath, useApi, useMay } from "../api/queries";
import type { Debate, Reply } from "../api/types";
import { Composer } from "../ask/Composer";
import { Cancel, QuestionBox, Stopped } from "../debate/Actions";
import { Charts } from "../debate/Charts";
import { DebateContext, useContextOf } from "../debate/context";
import { Delete } from "../debate/Delete";
import { Floor } from "../debate/Floor";
import { FollowUps } from "../debate/FollowUps";
import { Hemicycle } from "../debate/Hemicycle";
import { type Camp, campsOf, holdsAVote, isDecided, isLive, isReview } from "../debate/reading";
import { Answer, Blocks, Card, factOf, type Report, useReport } from "../debate/Report";
import { Rejudge } from "../debate/Rejudge";
import { Share } from "../debate/Share";
import { Sources } from "../debate/Sources";
import { Stages } from "../debate/Stages";
import { Transcript } from "../debate/Transcript";
import { useLive } from "../debate/useLive";
import { useWords } from "../text";
import { shortened, useTitle } from "../ui/hooks";
import { Badge, Folded, Pending, Section, StatusBadge } from "../ui/parts";

const TITLE_CHARACTERS = 220;
/** In case the fetch that an event asked for was lost, or someone resumes the debate elsewhere. */
const POLL_MS = 10_000;

export function DebatePage({ id }: { id: string }) {
  const { t } = useWords();
  const path = debatePath(id);
  const done = cache.getQueryData<Reply<"Found">>([path])?.debate.status === "completed";
  const query = useApi<Reply<"Found">>(path, done ? {} : { every: POLL_MS });
  const gone = query.error instanceof ApiError && query.error.status === 404;
  const debate = gone ? undefined : query.data?.debate;
  useTitle(debate ? `${debate.status === "paused" ? "(?) " : ""}${shortened(debate.question, 60)}` : t("debate"));
  if (gone || (query.data && !debate)) {
    return (
      <div className="space-y-3">
        <h1 className="title">{t("noDebate")}</h1>
        <Link href="/debates" className="link">
          {t("history")}
        </Link>
      </div>
    );
  }
  if (!debate) return <Pending query={query} />;
  return debate.id === id ? <Shown debate={debate} /> : <Redirect to={`/debates/${debate.id}`} replace />;
}

function Shown({ debate }: { debate: Debate }) {
  const camps = useMemo(() => campsOf(debate), [debate]);
  const live = useLive(debate.id, isLive(debate.status));
  const query = useReport(debate);
  const ended = isDecided(debate);
  const decided = ended && Boolean(query.data?.decided);
  return (
    <DebateContext value={useContextOf(debate)}>
      <div className="space-y-5">
        <Heading debate={debate} />
        {ended ? (
          <>
            {(debate.status !== "completed" || debate.warnings.some(({ code }) => code === "steps_owed")) && (
              <Stopped debate={debate} />
            )}
            {!decided && <Pending query={query} />}
          </>
        ) : (
          <>
            {debate.status === "paused" && <QuestionBox debate={debate} />}
            {isLive(debate.status) ? (
              <Stages debate={debate} planned={query.data?.stages ?? []} sections={live.sections} />
            ) : (
              <Stopped debate={debate} />
            )}
            <Floor debate={debate} camps={camps} live={live} />
          </>
        )}
        {query.data && <Reported debate={debate} report={query.data.report} camps={camps} decided={decided} />}
        <Transcript debate={debate} camps={camps} />
      </div>
    </DebateContext>
  );
}

function Heading({ debate }: { debate: Debate }) {
  const { t, named, dollars, date, seconds } = useWords();
  const [, navigate] = useLocation();
  const { question, usage } = debate;
  const cost = usage.cost_usd === null ? t("priceUnknown") : dollars(usage.cost_usd);
  const facts = [
    named("protocol", debate.protocol),
    usage.approximate ? t("about", { amount: cost }) : cost,
    t("calls", { count: usage.calls }),
    t("tokenCount", { count: debate.total_tokens }),
    debate.verdict && seconds(debate.stats.total_duration_ms),
    date(debate.created_at),
  ];
  const leave = () => {
    navigate("/debates");
    cache.removeQueries({ predicate: ({ queryKey }) => String(queryKey[0]).startsWith("/debates") });
  };
  return (
    <div className="space-y-2">
      <h1 dir="auto" className="title max-w-4xl max-sm:text-xl">
        {shortened(question, TITLE_CHARACTERS)}
      </h1>
      {(question.length > TITLE_CHARACTERS || question.includes("\n")) && (
        <Folded title={t("wholeQuestion")}>
          <p className="card text-sm whitespace-pre-wrap">{question}</p>
        </Folded>
      )}
      <div className="flex flex-wrap items-center gap-x-3 gap-y-1 text-sm text-soft">
        <span role="status">
          <StatusBadge status={debate.status} />
        </span>
        {debate.private && <Badge>{t("isPrivate")}</Badge>}
        <p className="tabular-nums max-sm:order-last max-sm:w-full">
          {facts.flatMap((fact) => (fact ? fact.replaceAll(" ", "\u00a0") : [])).join(" · ")}
        </p>
        {"imported" in debate.metadata && <Badge tone="warn">{t("imported")}</Badge>}
        {debate.parent_id && (
          <Link href={`/debates/${debate.parent_id}`} className="link">
            {t(debate.warnings.some(({ code }) => code === "rejudged") ? "rejudges" : "follows")}
          </Link>
        )}
        <div className="ml-auto flex items-center gap-2 text-ink">
          {isLive(debate.status) ? (
            <Cancel debate={debate} />
          ) : (
            <>
              <Share debate={debate} />
              <Delete id={debate.id} question={question} onDone={leave} />
            </>
          )}
        </div>
      </div>
      {debate.verdict && <FollowUps debate={debate} />}
    </div>
  );
}

interface ReportedProps {
  debate: Debate;
  report: Report;
  camps: Camp[];
  decided: boolean;
}

/** One tree before and after the verdict, so that what the reader has opened or filtered stays so when it comes. */
function Reported({ debate, report, camps, decided }: ReportedProps) {
  const { t } = useWords();
  const vote = factOf(report, "vote");
  // The count of a typed answer's fields is too wide for the side.
  const byField = vote?.blocks.some(({ type }) => type === "table");
  const may = useMay("write");
  const details = report.details.map((part) => <Card key={part.key} part={part} />);
  const sources = <Sources key="the sources" report={report} />;
  // Findings need the whole width, for the code beside them.
  const wide = !decided || isReview(debate);
  // Without a vote, they are the heart of the matter.
  const detailsFirst = !decided || !holdsAVote(debate);
  return (
    <div
      className={`grid items-start gap-4 lg:grid-cols-[1fr_22rem] print:block print:space-y-4 ${decided ? "lg:grid-rows-[auto_1fr]" : ""}`}
    >
      {decided && (
        <>
          <Answer report={report} camps={camps} />
          <div className={`min-w-0 space-y-4 *:break-inside-avoid ${wide ? "" : "lg:row-span-2"}`}>
            {vote && !byField && (
              <Section card title={vote.title}>
                <Hemicycle debate={debate} camps={camps} />
                <Blocks part={vote} camps={camps} />
              </Section>
            )}
            <Card part={factOf(report, "fuse_kept")} />
            <Card part={factOf(report, "trust")} />
          </div>
        </>
      )}
      <div className={`min-w-0 space-y-4 ${wide ? "col-span-full" : ""}`}>
        {!decided && <Card part={factOf(report, "warnings")} />}
        {!decided && <Card part={factOf(report, "contradictions")} />}
        {decided && byField && <Card part={vote} />}
        {detailsFirst ? [...details, sources] : [sources, ...details]}
        {decided && may && (
          <div className="space-y-4 print:hidden">
            <Section title={t("followUp")}>
              <Composer parent={debate} />
            </Section>
            <Rejudge debate={debate} />
          </div>
        )}
        {decided && debate.rounds.length > 1 && (
          <div className="grid gap-4 empty:hidden sm:grid-cols-2">
            <Charts debate={debate} />
          </div>
        )}
      </div>
    </div>
  );
}
