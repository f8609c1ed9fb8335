import { Link, useSearchParams } from "wouter";

import { useApi } from "../api/queries";
import type { Reply } from "../api/types";
import { Failures } from "../managing/Failures";
import { useWords } from "../text";
import { shortened, useTitle } from "../ui/hooks";
import { Badge, Pending, Table } from "../ui/parts";

const EVERY = { every: 10_000 };

export function Activity() {
  const { t } = useWords();
  const [params] = useSearchParams();
  const [requests, failures] = [params.has("requests"), params.has("failures")];
  const tabs = [
    ["/activity", t("modelCalls"), !requests && !failures],
    ["/activity?failures", t("failures"), failures],
    ["/activity?requests", t("requests"), requests],
  ] as const;
  useTitle(t("activity"));
  return (
    <div className="space-y-4">
      <h1 className="title">{t("activity")}</h1>
      <div className="flex flex-wrap gap-2">
        {tabs.map(([href, name, current]) => (
          <Link
            key={href}
            href={href}
            aria-current={current ? "true" : undefined}
            className={`button ${current ? "" : "quiet"}`}
          >
            {name}
          </Link>
        ))}
      </div>
      {requests ? <Requests /> : failures ? <Failures /> : <Models />}
    </div>
  );
}

function Models() {
  const { t, named, number, seconds, date } = useWords();
  const query = useApi<Reply<"Activity">>("/llm-activity", EVERY);
  if (!query.data) return <Pending query={query} />;
  if (!query.data.count) return <p className="text-soft">{t("nothingYet")}</p>;
  return (
    <Table
      label={t("modelCalls")}
      columns={[t("time"), t("debate"), t("model"), t("step"), t("tokenColumn"), t("duration"), t("result")]}
    >
      {query.data.logs.map((act, rank) => (
        <tr key={rank} className="whitespace-nowrap">
          <td className="text-soft">{date(act.timestamp * 1000)}</td>
          <td>
            <Link href={`/debates/${act.debate_id}`} className="link font-mono text-xs">
              {act.debate_id.slice(0, 8)}
            </Link>
          </td>
          <td>{act.model}</td>
          <td>
            {act.type === "verdict"
              ? t("verdict")
              : act.phase === "debate"
                ? t("round", { number: act.round })
                : named("phase", act.phase)}
          </td>
          <td className="tabular-nums">{number(act.tokens)}</td>
          <td className="tabular-nums">{seconds(act.duration_ms)}</td>
          <td className={`w-full min-w-md whitespace-normal wrap-anywhere ${act.error ? "text-bad" : "text-soft"}`}>
            {shortened(act.error || act.thesis, 200)}
          </td>
        </tr>
      ))}
    </Table>
  );
}

function Requests() {
  const { t, number, date } = useWords();
  const query = useApi<Reply<"Requests">>("/logs", EVERY);
  if (!query.data) return <Pending query={query} />;
  return (
    <Table label={t("requests")} columns={[t("time"), t("name"), t("status"), t("duration"), t("request")]}>
      {query.data.logs.toReversed().map((entry, rank) => (
        <tr key={rank} className="whitespace-nowrap">
          <td className="text-soft">{date(entry.timestamp * 1000)}</td>
          <td>{entry.client_name ?? "–"}</td>
          <td>
            <Badge tone={entry.status >= 500 ? "bad" : entry.status >= 400 ? "warn" : "plain"}>{entry.status}</Badge>
          </td>
          <td className="tabular-nums">{number(entry.duration_ms)} ms</td>
          <td className="w-full font-mono text-xs leading-5">{`${entry.method} ${entry.path}`}</td>
        </tr>
      ))}
    </Table>
  );
}
