import { memo } from "react";

import { useModelName } from "../api/queries";
import type { Debate, Turn } from "../api/types";
import { useWords } from "../text";
import { type Camp, draftOf, isSeated, keyOf } from "./reading";
import { SeatName, TurnBody } from "./Turn";

export const Transcript = memo(function Transcript({ debate, camps }: { debate: Debate; camps: Camp[] }) {
  const { t, named } = useWords();
  const { participants, details } = debate;
  const modelName = useModelName();
  const ranks = new Map(camps.map((camp) => [keyOf(camp.answer), camp.rank]));
  const titleOf = ({ round_number: number, phase }: Turn) =>
    isSeated(debate) && number && phase === "debate"
      ? t("round", { number })
      : `${"max_passes" in details && number ? `${t("pass", { number })} · ` : ""}${named(`phase.${debate.protocol}`, phase, named("phase", phase))}`;
  const parts = [{ number: 0, turns: debate.opening_turns, stability_score: null }, ...debate.rounds].flatMap(
    (round) => {
      const told = round.turns.filter(
        (turn) => turn.position ?? turn.error ?? (turn.content || turn.tool_calls.length),
      );
      return [...new Set(told.map(titleOf))].map((title) => ({
        ...round,
        title,
        turns: told.filter((turn) => titleOf(turn) === title),
      }));
    },
  );
  if (!parts.length) return null;
  return (
    <section aria-labelledby="transcript" className="space-y-6 pt-4">
      <h2 id="transcript" className="title text-xl">
        {t("transcript")}
      </h2>
      {parts.map(({ title, number, turns, stability_score: score }) => (
        <div key={title} className="offscreen-skipped space-y-2.5">
          <h3 className="heading">
            {title}
            {score !== null && <span className="font-normal normal-case"> · {t("stability", { score })}</span>}
          </h3>
          <div className="grid grid-cols-[repeat(auto-fit,minmax(min(100%,19rem),1fr))] gap-3">
            {turns.map((turn, rank) => {
              const seat = participants.find((one) => one.id === turn.participant_id);
              return (
                <article
                  key={rank}
                  id={draftOf(turn) && `draft-${draftOf(turn)}`}
                  className="card min-w-0 scroll-mt-4 space-y-3 outline-accent target:outline-2"
                >
                  {seat && (
                    <SeatName
                      seat={seat}
                      rank={turn.position ? ranks.get(keyOf(turn.position.answer)) : undefined}
                      model={turn.model_id ? modelName(turn.model_id) : undefined}
                    />
                  )}
                  {draftOf(turn) && <p className="heading">{t("draft", { name: draftOf(turn) ?? "" })}</p>}
                  <TurnBody turn={turn} participants={participants} />
                </article>
              );
            })}
          </div>
          {debate.user_answers
            .filter((reply) => reply.round_number === number)
            .map((reply, rank) => (
              <div key={rank} className="rounded-xl bg-well p-4 text-sm">
                <p className="text-soft">{reply.question}</p>
                <p className="whitespace-pre-wrap">
                  <strong className="font-semibold">{t("youAnswered")}</strong> {reply.answer}
                </p>
              </div>
            ))}
        </div>
      ))}
    </section>
  );
});
