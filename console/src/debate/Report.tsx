// The blocks of a report, as the server built them for every display.
import { keepPreviousData, useQuery } from "@tanstack/react-query";

import { api } from "../api/http";
import { debatePath } from "../api/queries";
import type { Debate, Reply } from "../api/types";
import { useWords } from "../text";
import { Badge, Folded, Notice, Section, Table, type Tone } from "../ui/parts";
import { Prose } from "../ui/Prose";
import { Findings } from "./Findings";
import { Quote } from "./Quote";
import { type Camp, colourOf, isDecided, rankIn } from "./reading";
import { Points } from "./Turn";

export type Report = Reply<"Report">;
type Part = Reply<"Section">;
type Block = Part["blocks"][number];

const LONG_ANSWER = 60;
const TONES: Record<string, Tone> = { confirmed: "good", stated: "warn", uncertain: "warn", refuted: "bad" };
/** These facts have a place of their own on the page. */
const APART = ["vote", "cost", "trust", "fuse_kept"];
const STRESSED: Record<string, string> = {
  dissent: "border-camp-1",
  contradictions: "border-camp-1",
  warnings: "border-warn",
  review_unread: "border-warn",
};

export function useReport(debate: Debate) {
  const { code } = useWords();
  const path = `${debatePath(debate.id)}/report?language=${code}`;
  const decided = isDecided(debate);
  const state = [
    decided,
    debate.status,
    debate.phase,
    debate.completed_at,
    debate.warnings.length,
    debate.details,
    debate.sources,
  ];
  return useQuery({
    queryKey: ["report", path, state],
    // The last report stays on show until the next has come, and `decided` says whether it holds the verdict.
    queryFn: async () => ({ ...(await api<Reply<"ReportReply">>(path)), decided }),
    placeholderData: keepPreviousData,
    staleTime: Infinity,
  });
}

export const factOf = (report: Report, key: string) => report.facts.find((fact) => fact.key === key);

export function Answer({ report, camps }: { report: Report; camps: Camp[] }) {
  const { t } = useWords();
  const [text, ...lists] = report.body;
  const facts = report.facts.filter(({ key }) => !APART.includes(key));
  return (
    <section aria-label={t("verdict")} className="card space-y-4 border-t-4 border-t-accent sm:p-7">
      {report.caveat && <Notice tone="warn">{report.caveat}</Notice>}
      <div className="space-y-2">
        <h2
          dir="auto"
          className={`font-serif leading-tight ${report.headline.length < LONG_ANSWER ? "text-2xl sm:text-4xl" : "text-xl sm:text-2xl"}`}
        >
          {report.headline}
        </h2>
        <p className="text-sm text-soft">{report.standing}</p>
      </div>
      <Prose text={report.summary} />
      <div className="grid gap-x-6 gap-y-4 border-t border-line pt-4 text-sm empty:hidden sm:grid-cols-2">
        {facts.map((fact) => (
          <div
            key={fact.key}
            className={`min-w-0 space-y-1.5 ${fact.key in STRESSED ? `col-span-full border-l-3 pl-3 ${STRESSED[fact.key]}` : "only:col-span-full"}`}
          >
            <h3 className="heading">{fact.title}</h3>
            <Blocks part={fact} camps={camps} />
          </div>
        ))}
      </div>
      {text && text.blocks.length > 0 && (
        <div className="space-y-1.5 border-t border-line pt-4">
          <h3 className="heading">{text.title}</h3>
          <Blocks part={text} />
        </div>
      )}
      {lists.map((list) => (
        <Folded key={list.key} title={list.title}>
          <Blocks part={list} />
        </Folded>
      ))}
    </section>
  );
}

export function Card({ part }: { part?: Part }) {
  if (!part) return null;
  return (
    <Section card title={part.title}>
      <div className="space-y-2 text-sm">
        <Blocks part={part} />
      </div>
    </Section>
  );
}

export function Blocks({ part, camps = [] }: { part: Part; camps?: Camp[] }) {
  return part.blocks.map((block, rank) => <Shown key={rank} block={block} title={part.title} camps={camps} />);
}

function Shown({ block, title, camps }: { block: Block; title: string; camps: Camp[] }) {
  switch (block.type) {
    case "heading":
      return <h3 className="pt-1 font-semibold">{block.text}</h3>;
    case "markdown":
      return block.parts.length ? <Backed parts={block.parts} /> : <Prose text={block.text} />;
    case "lines":
      return <Paragraphs lines={block.lines} />;
    case "items":
      if (block.folded)
        return (
          <Folded title={block.folded}>
            <Points items={block.lines} />
          </Folded>
        );
      if (!block.markdown) return <Paragraphs lines={block.lines} />;
      return block.lines.length > 1 ? <Points items={block.lines} /> : <Prose text={block.lines[0] ?? ""} />;
    case "table":
      return (
        <Table label={title} columns={block.head}>
          {block.rows.map((row, rank) => (
            <tr key={rank}>
              {row.map((cell, column) => (
                <td key={column} dir="auto" className={cell.length > LONG_ANSWER ? "min-w-64" : ""}>
                  {cell}
                </td>
              ))}
            </tr>
          ))}
        </Table>
      );
    case "review":
      return <Findings block={block} />;
    case "count":
      return <Count count={block} camps={camps} />;
    case "findings":
      return (
        <ul className="divide-y divide-line">
          {block.findings.map((finding, rank) => (
            <Finding key={rank} finding={finding} />
          ))}
        </ul>
      );
    default:
      // Quotes, sources and turns have their own views here, which open passages and follow a running debate.
      return null;
  }
}

/** Each paragraph, with a link to each draft that stands behind it. */
function Backed({ parts }: { parts: Reply<"Backed">[] }) {
  const { t } = useWords();
  return (
    <div className="space-y-3">
      <p className="text-xs text-soft">{t("backedMeans")}</p>
      {parts.map(({ text, drafts }, rank) => (
        <div key={rank} className="grid grid-cols-[minmax(0,1fr)_1.75rem] gap-2 sm:grid-cols-[minmax(0,1fr)_5.25rem]">
          <Prose text={text} />
          <p className="flex flex-wrap content-start justify-end gap-0.5">
            {Object.entries(drafts).map(([name, model]) => (
              <a
                key={name}
                href={`#draft-${name}`}
                title={t("draftBy", { name, model })}
                aria-label={t("draftBy", { name, model })}
                className="grid h-6 min-w-6 place-items-center rounded-full bg-well px-1 text-xs font-semibold hover:bg-accent hover:text-on-accent"
              >
                {name}
              </a>
            ))}
          </p>
        </div>
      ))}
    </div>
  );
}

function Paragraphs({ lines }: { lines: string[] }) {
  return lines.map((line, rank) => (
    <p key={rank} dir="auto" className="text-sm wrap-anywhere">
      {line.split(/`([^`]+)`/).map((part, at) =>
        at % 2 ? (
          <code key={at} className="rounded bg-well px-1">
            {part}
          </code>
        ) : (
          part
        ),
      )}
    </p>
  ));
}

function Count({ count: { head, rows }, camps }: { count: Reply<"Count">; camps: Camp[] }) {
  return (
    <table className="w-full text-sm">
      <thead className="text-xs text-soft">
        <tr>
          <th className="text-left font-normal">{head[0]}</th>
          <th className="w-0 pl-3 font-normal">{head[1]}</th>
          <th className="w-0 pl-3 font-normal">{head[2]}</th>
        </tr>
      </thead>
      <tbody>
        {rows.map(({ answer, opening, final, holders, holder_ids }) => (
          <tr key={answer} className="border-t border-line">
            <th scope="row" className="py-1.5 text-left font-normal wrap-anywhere">
              <span
                className="mr-2 inline-block size-2.5 rounded-full"
                style={{ background: colourOf(rankIn(camps, holder_ids[0] ?? "")) }}
              />
              {answer}
              <span className="block pl-4.5 text-xs text-soft">{holders}</span>
            </th>
            <td className="pl-3 text-center text-soft tabular-nums">{opening}</td>
            <td className="pl-3 text-center font-semibold tabular-nums">{final}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Finding({ finding: { statement, label, tone, lines, quotes } }: { finding: Reply<"Finding"> }) {
  const { t } = useWords();
  return (
    <li className="space-y-1 py-2.5">
      <p dir="auto">
        {label && <Badge tone={TONES[tone]}>{label}</Badge>}{" "}
        {tone === "refuted" ? <s className="text-soft">{statement}</s> : statement}
      </p>
      <div className="text-soft">
        <Paragraphs lines={lines} />
      </div>
      {quotes.length > 0 && (
        <Folded title={t("quotes")}>
          {quotes.map((quote, rank) => (
            <Quote key={rank} quote={quote} />
          ))}
        </Folded>
      )}
    </li>
  );
}
