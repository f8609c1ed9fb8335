import { useModelName } from "../api/queries";
import type { Debate, Verdict } from "../api/types";
import { useWords } from "../text";
import { Badge, Folded, Notice, Section } from "../ui/parts";
import { Prose } from "../ui/Prose";
import { type Camp, colourOf, nameOf } from "./reading";
import { Points } from "./Turn";

const LONG_ANSWER = 60;

export function Answer({ debate, verdict }: { debate: Debate; verdict: Verdict }) {
  const { t, named } = useWords();
  const { answer, tally } = verdict;
  const { details } = debate;
  // A model that was asked and failed counts too, and one that plays two roles counts once.
  const asked = debate.opening_turns.filter(({ phase }) => phase === "opening" || phase === "opinions");
  const seats = Math.max(
    Object.values(tally.final).reduce((sum, votes) => sum + votes, 0),
    new Set(asked.map((turn) => turn.model_id)).size,
  );
  // Its first paragraph is the answer, which is already above it.
  const short = details.protocol === "council" ? details.short_version.replace(/^\*\*.*\*\*\n\n/, "") : "";
  const dropped = debate.participants.filter((seat) => !seat.active).length;
  const lists = [
    [t("agreement"), verdict.agreement_points],
    [t("divergence"), verdict.divergence_points],
    [t("insights"), verdict.key_insights],
    [t("unresolved"), verdict.unresolved_questions],
  ] as const;
  return (
    <section aria-label={t("verdict")} className="card space-y-4 border-t-4 border-t-accent sm:p-7">
      {verdict.caveat && <Notice tone="warn">{verdict.caveat}</Notice>}
      <div className="space-y-2">
        <h2
          dir="auto"
          className={`font-serif leading-tight ${answer && answer.length < LONG_ANSWER ? "text-4xl" : "text-2xl"}`}
        >
          {answer ?? t("noAnswer")}
        </h2>
        {verdict.ruling ? (
          <Ruling ruling={verdict.ruling} />
        ) : (
          <p className="flex flex-wrap items-center gap-2 text-sm text-soft">
            {!verdict.overruled_vote && (
              <Badge tone={verdict.type === "consensus" ? "good" : verdict.type === "dissensus" ? "warn" : "plain"}>
                {named("type", verdict.type)}
              </Badge>
            )}
            {answer && seats > 1 && t("heldBy", { votes: tally.final[answer] ?? 0, seats })}
            {details.protocol === "poll" && (
              <Badge>
                {details.escalated
                  ? t("escalated")
                  : t("seatsAsked", { count: details.asked.length, seats: debate.participants.length })}
              </Badge>
            )}
            {verdict.overruled_vote && <Badge tone="warn">{t("overruled")}</Badge>}
            {dropped > 0 && <Badge tone="bad">{t("seatsDropped", { count: dropped })}</Badge>}
          </p>
        )}
      </div>
      <Prose text={short || verdict.report} />
      {short && (
        <Folded title={t("fullReport")}>
          <Prose text={verdict.report} />
          <Aside title={t("dissent")} text={verdict.dissent} />
          <Aside title={t("advice")} text={verdict.recommendation} />
        </Folded>
      )}
      <div className="grid gap-x-6 gap-y-4 border-t border-line pt-4 text-sm empty:hidden sm:grid-cols-2">
        <Aside title={t("dissent")} text={short ? "" : verdict.dissent} />
        <Aside title={t("wouldChange")} text={verdict.would_change_if} />
        <Aside title={t("advice")} text={short ? "" : verdict.recommendation} />
      </div>
      {lists
        .filter(([, items]) => items.length)
        .map(([title, items]) => (
          <Folded key={title} title={title}>
            <Points items={items} />
          </Folded>
        ))}
    </section>
  );
}

function Ruling({ ruling: { action, votes } }: { ruling: NonNullable<Verdict["ruling"]> }) {
  const { t, named } = useWords();
  const modelName = useModelName();
  return (
    <p className="flex flex-wrap items-center gap-2 text-sm text-soft">
      <Badge tone={action === "candidate" ? "good" : action === "blocked" ? "bad" : "warn"}>
        {named("action", action)}
      </Badge>
      {votes
        .map(({ judge, grade }) => t("graded", { name: modelName(judge), grade: grade ?? t("noJudgment") }))
        .join(" · ")}
    </p>
  );
}

function Aside({ title, text }: { title: string; text: string }) {
  if (!text) return null;
  return (
    <div className="min-w-0 space-y-1.5 only:col-span-full">
      <h3 className="heading">{title}</h3>
      <Prose text={text} />
    </div>
  );
}

export function Vote({ debate, verdict: { tally }, camps }: { debate: Debate; verdict: Verdict; camps: Camp[] }) {
  const { t } = useWords();
  const answers = [...new Set([...Object.keys(tally.final), ...Object.keys(tally.opening)])];
  const votesIn = (count: Record<string, number>, answer: string) => (Object.hasOwn(count, answer) ? count[answer] : 0);
  const holdersOf = (answer: string) =>
    debate.participants
      .filter((seat) => camps.find((camp) => camp.answer === answer)?.members.includes(seat.id))
      .map((seat) => `${nameOf(debate.participants, seat.id)}\u00a0(${seat.label})`)
      .join(", ");
  const switches = tally.switches.map(({ participant_id, from_answer, to_answer }, rank) => (
    <p key={rank} className="text-xs text-soft">
      {t("switched", { name: nameOf(debate.participants, participant_id), from: from_answer, to: to_answer })}
    </p>
  ));
  return (
    <>
      <table className="w-full text-sm">
        <thead className="text-xs text-soft">
          <tr>
            <th className="text-left font-normal">{t("answerColumn")}</th>
            <th className="w-0 pl-3 font-normal">{t("opening")}</th>
            <th className="w-0 pl-3 font-normal">{t("final")}</th>
          </tr>
        </thead>
        <tbody>
          {answers.map((answer) => (
            <tr key={answer} className="border-t border-line">
              <th scope="row" className="py-1.5 text-left font-normal wrap-anywhere">
                <span
                  className="mr-2 inline-block size-2.5 rounded-full"
                  style={{ background: colourOf(camps.find((camp) => camp.answer === answer)?.rank) }}
                />
                {answer}
                <span className="block pl-4.5 text-xs text-soft">{holdersOf(answer)}</span>
              </th>
              <td className="pl-3 text-center text-soft tabular-nums">{votesIn(tally.opening, answer)}</td>
              <td className="pl-3 text-center font-semibold tabular-nums">{votesIn(tally.final, answer)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {switches.length > 3 ? <Folded title={t("switches", { count: switches.length })}>{switches}</Folded> : switches}
    </>
  );
}

/** Never rounded up, to a target that it missed or to certainty. */
const percentOf = (probability: number) => Math.min(99, Math.floor(probability * 100 + 1e-6));

export function Trust({ verdict }: { verdict: Verdict }) {
  const { t } = useWords();
  const { probability, calibration, dataset, sample_size: size, effective_voters: voters } = verdict.trust;
  const modelName = useModelName();
  const writer = verdict.synthesizer_model;
  return (
    <Section card title={t("trust")}>
      <p className="text-sm">
        {probability === null ? t("uncalibrated") : t("calibrated", { percent: percentOf(probability) })}
      </p>
      {probability !== null && size !== null && (
        <p className="text-sm text-soft wrap-anywhere">
          {t("measuredOn", { size, dataset: dataset ?? "?", name: calibration ?? "?" })}{" "}
          {voters !== null && t("effectiveVoters", { voters: Math.round(voters * 10) / 10 })}
        </p>
      )}
      <p className="text-sm text-soft">
        {t("stated", { confidence: verdict.confidence })} {writer && t("writtenBy", { name: modelName(writer) })}
      </p>
    </Section>
  );
}

export function Warnings({ debate }: { debate: Debate }) {
  const { t, warned } = useWords();
  const warnings = debate.warnings.filter(({ message }) => !debate.verdict?.caveat.includes(message));
  if (!warnings.length) return null;
  return (
    <Section card title={t("warnings")}>
      <ul className="list-disc space-y-1.5 pl-4 text-sm marker:text-warn">
        {warnings.map((warning, rank) => (
          <li key={rank}>{warned(warning)}</li>
        ))}
      </ul>
    </Section>
  );
}
