// A review's findings, each beside its code or its passage, with filters by severity and by status.
import { useState } from "react";

import type { Reply } from "../api/types";
import { useWords } from "../text";
import { Badge, Folded, type Tone } from "../ui/parts";
import { Prose } from "../ui/Prose";

type Finding = Reply<"ShownFinding">;

const FILTERS = {
  severity: ["critical", "high", "medium", "low"],
  status: ["corroborated", "confirmed", "single", "disputed"],
};
const TONES: Record<string, Tone> = {
  critical: "bad",
  high: "bad",
  medium: "warn",
  corroborated: "accent",
  confirmed: "accent",
  disputed: "warn",
};
const SIGNS: Record<string, string> = { "+": "bg-good/15", "-": "bg-bad/15" };

export function Findings({ block: { findings, folded } }: { block: Reply<"ShownFindings"> }) {
  const { t } = useWords();
  const [chosen, setChosen] = useState<string[]>([]);
  const passes = (finding: Finding, by: keyof typeof FILTERS) =>
    chosen.includes(finding[by]) || !FILTERS[by].some((value) => chosen.includes(value));
  const shown = findings.filter((finding) => passes(finding, "severity") && passes(finding, "status"));
  const list = (
    <div className="divide-y divide-line">
      {shown.map((finding) => (
        <One key={finding.id} finding={finding} />
      ))}
    </div>
  );
  if (folded) return <Folded title={folded}>{list}</Folded>;
  const toggle = (value: string) =>
    setChosen(chosen.includes(value) ? chosen.filter((other) => other !== value) : [...chosen, value]);
  return (
    <>
      <div className="flex flex-wrap items-center gap-x-6 gap-y-2">
        <Filter by="severity" findings={findings} chosen={chosen} toggle={toggle} />
        <Filter by="status" findings={findings} chosen={chosen} toggle={toggle} />
        <p role="status" className="text-xs text-soft">
          {chosen.length > 0 && t("findingsShown", { shown: shown.length, total: findings.length })}
        </p>
      </div>
      {list}
    </>
  );
}

interface FilterProps {
  by: keyof typeof FILTERS;
  findings: Finding[];
  chosen: string[];
  toggle: (value: string) => void;
}

function Filter({ by, findings, chosen, toggle }: FilterProps) {
  const { t, named } = useWords();
  return (
    <div role="group" aria-label={t(`findings.${by}`)} className="flex flex-wrap gap-1.5">
      {FILTERS[by].map((value) => {
        const count = findings.filter((finding) => finding[by] === value).length;
        return (
          count > 0 && (
            <button
              key={value}
              type="button"
              aria-pressed={chosen.includes(value)}
              className="rounded-full border border-edge px-2.5 py-1 text-xs aria-pressed:border-accent aria-pressed:bg-accent aria-pressed:text-on-accent"
              onClick={() => toggle(value)}
            >
              {`${named("findings", value)} ${count}`}
            </button>
          )
        );
      })}
    </div>
  );
}

function One({ finding }: { finding: Finding }) {
  const { t } = useWords();
  const tones = [TONES[finding.severity], TONES[finding.status]];
  return (
    <article className="grid items-start gap-x-6 gap-y-3 py-4 last:pb-0 lg:grid-cols-2">
      <div className="min-w-0 space-y-2">
        <h3 dir="auto" className="text-base font-semibold wrap-anywhere">
          <span className="mr-2 font-normal text-soft">{finding.id}</span>
          {finding.title}
        </h3>
        <p className="flex flex-wrap gap-1.5">
          {finding.labels.map((label, rank) => (
            <Badge key={label} tone={tones[rank]}>
              {label}
            </Badge>
          ))}
        </p>
        <Prose text={finding.detail} />
        {finding.fix && (
          <div>
            <h4 className="heading">{t("fix")}</h4>
            <Prose text={finding.fix} />
          </div>
        )}
        <Notes lines={finding.notes} />
        {finding.other_words.length > 0 && (
          <Folded title={t("otherWords")}>
            <Notes lines={finding.other_words} />
          </Folded>
        )}
      </div>
      <Place finding={finding} />
    </article>
  );
}

function Notes({ lines }: { lines: string[] }) {
  return lines.map((line, rank) => (
    <p key={rank} dir="auto" className="text-xs wrap-anywhere text-soft">
      {line}
    </p>
  ));
}

function Place({ finding: { place, code, passage } }: { finding: Finding }) {
  if (!place && !passage.length) return null;
  return (
    <figure className="min-w-0 overflow-hidden rounded-lg border border-line">
      {place && <figcaption className="bg-well px-3 py-1.5 font-mono text-xs wrap-anywhere">{place}</figcaption>}
      {code.map((line, rank) => (
        <div
          key={rank}
          className={`flex border-l-2 font-mono text-xs leading-5 ${SIGNS[line.sign] ?? ""} ${line.quoted ? "border-accent font-semibold" : "border-transparent"}`}
        >
          <span className="w-11 shrink-0 pr-2 text-right text-soft select-none">{line.number}</span>
          <span className="w-4 shrink-0 select-none">{line.sign}</span>
          <code className="min-w-0 pr-2 wrap-anywhere whitespace-pre-wrap">{line.text}</code>
        </div>
      ))}
      {passage.length > 0 && (
        <blockquote dir="auto" className="p-3 font-serif wrap-anywhere">
          {passage[0]}
          <mark className="bg-warn/20 text-ink">{passage[1]}</mark>
          {passage[2]}
        </blockquote>
      )}
    </figure>
  );
}
