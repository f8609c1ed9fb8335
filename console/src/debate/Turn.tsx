import { Swords, Wrench } from "lucide-react";
import { memo, use } from "react";

import type { Participant, Turn } from "../api/types";
import { useWords } from "../text";
import { shortened } from "../ui/hooks";
import { Badge, Folded } from "../ui/parts";
import { Prose } from "../ui/Prose";
import { DebateContext } from "./context";
import { TurnQuote } from "./Quote";
import { colourOf, markOf, nameOf, statesConfidence } from "./reading";

export function SeatName({ seat, rank, model }: { seat: Participant; rank?: number; model?: string }) {
  const { t } = useWords();
  const [first, second] =
    seat.role === "seat" ? [seat.display_name, seat.persona_name] : [seat.persona_name, model ?? seat.display_name];
  return (
    <div className="flex items-center gap-2.5">
      <span
        aria-hidden
        className={`grid size-8 shrink-0 place-items-center rounded-full text-sm font-semibold ${rank === undefined ? "bg-well" : "text-on-accent"}`}
        style={rank === undefined ? {} : { background: colourOf(rank) }}
      >
        {markOf(seat)}
      </span>
      <div className="min-w-0 leading-tight">
        <h3 className="text-sm font-semibold">{first}</h3>
        <p className="text-xs text-soft">{second}</p>
      </div>
      {!seat.active && <Badge tone="bad">{t("dropped")}</Badge>}
    </div>
  );
}

export function ToolLine({ call, outcome, failed }: { call: string; outcome?: string; failed?: boolean }) {
  return (
    <p className="flex gap-1.5 text-xs text-soft">
      <Wrench className="mt-0.5 size-3 shrink-0" />
      <span>
        {shortened(call, 160)}
        {outcome && <span className={failed ? "text-bad" : ""}> → {shortened(outcome, 200)}</span>}
      </span>
    </p>
  );
}

/** The same turn and participants keep their identity from one fetch to the next, so old turns are not drawn again. */
export const TurnBody = memo(function TurnBody({ turn, participants }: { turn: Turn; participants: Participant[] }) {
  const { t, answerOf } = useWords();
  const { protocol } = use(DebateContext);
  const { position } = turn;
  return (
    <div className="space-y-2 text-sm">
      {turn.tool_calls.map(({ name, arguments: given }, rank) => {
        const result = turn.tool_results[rank];
        const outcome = result && (result.error ?? (result.sources.join(", ") || result.text));
        return (
          <ToolLine
            key={rank}
            call={`${name} ${Object.values(given).join(" ")}`}
            outcome={outcome}
            failed={Boolean(result?.error)}
          />
        );
      })}
      {turn.error && <p className="text-bad">{`${t("noTurn")} ${turn.error}`}</p>}
      {!position && turn.content && <Prose text={turn.content} />}
      {position && (
        <>
          <p dir="auto">
            <strong className="text-base font-semibold">{answerOf(protocol, position.answer)}</strong>{" "}
            <span className="text-xs whitespace-nowrap text-soft">
              {statesConfidence(turn) && t("confidence", { confidence: position.confidence })}
            </span>
          </p>
          {position.thesis !== position.answer && <Prose text={position.thesis} />}
          {position.challenged && (
            <p className="flex gap-1.5 text-soft">
              <Swords className="mt-1 size-3.5 shrink-0" />
              <span>
                <span className="font-medium text-ink">
                  {t("challenges", { name: nameOf(participants, position.challenged) })}.
                </span>{" "}
                {position.challenge_reason}
              </span>
            </p>
          )}
          <Folded title={t("analysis")}>
            <Prose text={turn.content} />
            <Points items={position.arguments} />
            {position.evidence.map((quote, rank) => (
              <TurnQuote key={rank} evidence={quote} />
            ))}
          </Folded>
        </>
      )}
    </div>
  );
});

export function Points({ items }: { items: string[] }) {
  if (!items.length) return null;
  return (
    <ul className="list-disc space-y-1 pl-5">
      {items.map((item, rank) => (
        <li key={rank}>
          <Prose text={item} />
        </li>
      ))}
    </ul>
  );
}
