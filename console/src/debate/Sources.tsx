import { useQuery } from "@tanstack/react-query";

import { api } from "../api/http";
import { debatePath } from "../api/queries";
import type { Debate, Reply, Source } from "../api/types";
import { useWords } from "../text";
import { shortened } from "../ui/hooks";
import { Folded, Section } from "../ui/parts";
import { WebLink } from "../ui/Prose";
import { Quote } from "./Quote";
import { quotesOf } from "./reading";

const ATTACHMENTS_SHOWN = 5;

export function Sources({ debate }: { debate: Debate }) {
  const { t } = useWords();
  const quotes = quotesOf(debate);
  const checked = quotes.filter((quote) => quote.verified).length;
  const { data } = useQuery({
    queryKey: ["passages", debate.id, checked],
    queryFn: () => api<Reply<"Passages">>(`${debatePath(debate.id)}/passages`),
    enabled: checked > 0,
    staleTime: Infinity,
  });
  if (!debate.sources.length && !quotes.length) return null;

  const prose = JSON.stringify([debate.verdict, "short_version" in debate.details && debate.details.short_version]);
  const cited = new Set([...quotes.map((quote) => quote.source), ...(prose.match(/\bS\d+\b/g) ?? [])]);
  const attached = debate.sources.filter((source) => source.kind === "attachment").slice(0, ATTACHMENTS_SHOWN);
  const flawed = ({ kind, caveats, pages_without_text }: Source) =>
    kind === "attachment" && caveats.length + pages_without_text.length > 0;
  const main = debate.sources.filter((source) => cited.has(source.id) || attached.includes(source) || flawed(source));
  const others = debate.sources.filter((source) => !main.includes(source));
  const stray = quotes.filter((quote) => !debate.sources.some((source) => source.id === quote.source));
  return (
    <Section card title={t("sources")}>
      <div className="space-y-5">
        {main.map((source) => (
          <div
            key={source.id}
            id={`source-${source.id}`}
            className="scroll-mt-6 space-y-3 rounded outline-offset-8 outline-accent target:outline-2"
          >
            <About source={source} />
            {quotes
              .filter((quote) => quote.source === source.id)
              .map((quote) => (
                <Quote
                  key={quote.quote}
                  quote={quote}
                  underItsSource
                  passage={data?.passages.find((found) => found.source === source.id && found.quote === quote.quote)}
                />
              ))}
          </div>
        ))}
        {stray.length > 0 && (
          <div className="space-y-3">
            <h3 className="text-sm font-semibold">{t("noSuchSource")}</h3>
            {stray.map((quote, rank) => (
              <Quote key={rank} quote={quote} />
            ))}
          </div>
        )}
        {others.length > 0 && (
          <Folded title={t("otherSources", { count: others.length })}>
            {others.map((source) => (
              <About key={source.id} source={source} />
            ))}
          </Folded>
        )}
        {checked > 0 && <p className="text-xs text-soft">{t("checkedMeans")}</p>}
      </div>
    </Section>
  );
}

function About({ source }: { source: Source }) {
  const { t, named, date } = useWords();
  const { pages, pages_read, pages_without_text: blank } = source;
  const facts = [
    named("kind", source.kind),
    /^https?:\/\/([^/]+)/.exec(source.address)?.[1],
    date(source.retrieved_at),
    source.coverage && named("coverage", source.coverage),
    pages && source.coverage && t("pagesRead", { read: pages_read.length, pages }),
    blank.length && t("blankPages", { pages: shortened(blank.join(", "), 80) }),
    ...source.caveats,
  ];
  return (
    <div>
      <h3 className="text-sm font-semibold">
        <span className="mr-2 text-soft">{source.id}</span>
        <WebLink href={source.address}>{shortened(source.title, 200)}</WebLink>
      </h3>
      <p className="text-xs text-soft">{facts.filter(Boolean).join(" · ")}</p>
    </div>
  );
}
