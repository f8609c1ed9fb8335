// The report's sources, each with the passages that are quoted from it.
import type { Reply } from "../api/types";
import { useWords } from "../text";
import { shortened } from "../ui/hooks";
import { Folded, Section } from "../ui/parts";
import { WebLink } from "../ui/Prose";
import { Quote, type Quoted } from "./Quote";
import type { Report } from "./Report";

function quotesIn({ evidence, details }: Report) {
  const all = [...evidence, ...details]
    .flatMap(({ blocks }) => blocks)
    .flatMap((block) =>
      block.type === "quotes"
        ? block.quotes
        : block.type === "findings"
          ? block.findings.flatMap((one) => one.quotes)
          : [],
    );
  return [...new Map(all.map((quote) => [quote.citation + quote.key, { ...quote, remark: "" }])).values()];
}

export function Sources({ report }: { report: Report }) {
  const { t } = useWords();
  const list = report.evidence.flatMap(({ blocks }) => blocks).find((block) => block.type === "sources");
  if (!list) return null;
  const quotes = quotesIn(report);
  const stray = quotes.filter((quote) => !quote.source);
  const shown = (source: Reply<"Reference">) => (
    <Source key={source.id} source={source} quotes={quotes.filter((quote) => quote.source === source.id)} />
  );
  return (
    <Section card title={t("sources")}>
      <div className="space-y-5">
        {list.main.map(shown)}
        {stray.length > 0 && (
          <div className="space-y-3">
            <h3 className="text-sm font-semibold">{t("noSuchSource")}</h3>
            {stray.map((quote, rank) => (
              <Quote key={rank} quote={quote} />
            ))}
          </div>
        )}
        {list.rest.length > 0 && (
          <Folded eager title={list.rest_count}>
            {list.rest.map(shown)}
          </Folded>
        )}
        {report.legend && <p className="text-xs text-soft">{report.legend}</p>}
      </div>
    </Section>
  );
}

function Source({ source, quotes }: { source: Reply<"Reference">; quotes: Quoted[] }) {
  const host = /^https?:\/\/([^/]+)/.exec(source.link)?.[1];
  return (
    <div
      id={`source-${source.id}`}
      className="scroll-mt-6 space-y-3 rounded outline-offset-8 outline-accent target:outline-2"
    >
      <div className="text-xs text-soft">
        <h3 className="text-sm font-semibold text-ink">
          <span className="mr-2 text-soft">{source.id}</span>
          <WebLink href={source.link}>{shortened(source.title, 200)}</WebLink>
        </h3>
        <p>{[host, source.about, source.read].filter(Boolean).join(" · ")}</p>
        {source.gaps.map((gap) => (
          <p key={gap} className="text-warn">
            {gap}
          </p>
        ))}
      </div>
      {quotes.map((quote) => (
        <Quote key={quote.citation + quote.key} quote={quote} opened />
      ))}
    </div>
  );
}
