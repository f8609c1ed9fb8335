// What a council or a research team has put together on the way.
import type { Debate, Reply } from "../api/types";
import { useWords } from "../text";
import { Badge, Folded, Section, type Tone } from "../ui/parts";
import { Prose } from "../ui/Prose";
import { Quote } from "./Quote";
import { nameOf } from "./reading";
import { Points } from "./Turn";

const LABEL_TONES: Record<string, Tone> = { CONFIRMED: "good", STATED: "warn", UNCERTAIN: "warn", REFUTED: "bad" };

export function Workings({ debate }: { debate: Debate }) {
  const { details } = debate;
  if (details.protocol === "council") return <Council debate={debate} details={details} />;
  return details.protocol === "research" ? <Research details={details} /> : null;
}

function Council({ debate, details: { dossier, ranks } }: { debate: Debate; details: Reply<"CouncilDetails"> }) {
  const { t, number } = useWords();
  const lists = [
    [t("gaps"), dossier?.gaps ?? []],
    [t("rejected"), dossier?.rejected.map((fact) => fact.statement) ?? []],
  ] as const;
  return (
    <>
      {dossier && dossier.facts.length + dossier.gaps.length + dossier.rejected.length > 0 && (
        <Section card title={t("dossier")}>
          <div className="space-y-2 text-sm">
            <Points
              items={dossier.facts.map(({ statement, evidence }) => `${statement} [${evidence?.source ?? ""}]`)}
            />
            {lists
              .filter(([, items]) => items.length)
              .map(([title, items]) => (
                <Folded key={title} title={`${title} (${items.length})`}>
                  <Points items={items} />
                </Folded>
              ))}
          </div>
        </Section>
      )}
      {/* Two cards are each ranked first by the other's author, which says nothing. */}
      {ranks.length > 2 && (
        <Section card title={t("ranks")}>
          <ol className="flex flex-wrap gap-x-6 gap-y-1 text-sm">
            {ranks.map(({ label, participant_id, mean_rank }) => (
              <li key={label}>
                {nameOf(debate.participants, participant_id)} ({label}){" "}
                <strong className="font-semibold">{number(mean_rank)}</strong>
              </li>
            ))}
          </ol>
        </Section>
      )}
    </>
  );
}

function Research({ details: { claims, passes } }: { details: Reply<"ResearchDetails"> }) {
  const { t, named, number } = useWords();
  return (
    <>
      {claims.length > 0 && (
        <Section card title={t("claims")}>
          <ul className="divide-y divide-line text-sm">
            {claims.map(({ id, statement, label, reason, evidence, check }) => (
              <li key={id} className="space-y-1 py-2.5">
                <p dir="auto">
                  <Badge tone={LABEL_TONES[label ?? ""]}>{named("label", label ?? "none")}</Badge>{" "}
                  {label === "REFUTED" ? <s className="text-soft">{statement}</s> : statement}
                </p>
                {reason && <p className="text-soft">{reason}</p>}
                {(evidence ?? check) && (
                  <Folded title={t("quotes")}>
                    {evidence && label !== "REFUTED" && <Quote quote={evidence} />}
                    {check && (label === "REFUTED" || check.quote !== evidence?.quote) && <Quote quote={check} />}
                  </Folded>
                )}
              </li>
            ))}
          </ul>
        </Section>
      )}
      {passes.length > 0 && (
        <Section card title={t("critic")}>
          {passes.map((pass) => (
            <div key={pass.number} className="space-y-1.5 text-sm">
              <h3 className="flex items-center gap-2 font-semibold">
                {t("pass", { number: pass.number })}
                <Badge tone={pass.approved ? "good" : "warn"}>
                  {t(pass.approved ? "approved" : "sentBack")}
                  {pass.score !== null && ` · ${number(pass.score)}/10`}
                </Badge>
              </h3>
              <Prose text={pass.critique} />
              <Points items={pass.instructions} />
            </div>
          ))}
        </Section>
      )}
    </>
  );
}
