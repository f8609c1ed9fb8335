// The debate while it has no verdict: the hemicycle, and what each seat is saying.
import { useModelName } from "../api/queries";
import type { Debate, Participant } from "../api/types";
import { useWords } from "../text";
import { Section } from "../ui/parts";
import { Prose } from "../ui/Prose";
import { Charts } from "./Charts";
import { Hemicycle } from "./Hemicycle";
import { type Camp, holdsAVote, isSeated, isUnjudged, lastTurn, rankIn, turnsOf } from "./reading";
import { SeatName, ToolLine, TurnBody } from "./Turn";
import type { Live, Speaking } from "./useLive";

export function Floor({ debate, camps, live }: { debate: Debate; camps: Camp[]; live: Live }) {
  const { t, named } = useWords();
  const modelName = useModelName();
  const turns = turnsOf(debate);
  const speaking = Object.values(live.speaking);
  const judge = speaking.findLast((one) => one.role === "judge");
  const speeches = (seat: Participant) => speaking.filter((one) => one.participant === seat.id && one.role !== "judge");
  const shown = debate.participants.filter(
    (seat) => seat.role === "seat" || speeches(seat).length || lastTurn(turns, seat.id),
  );
  const voting = holdsAVote(debate) && shown.some((seat) => seat.label);
  return (
    <div className={`grid items-start gap-4 ${voting ? "lg:grid-cols-[22rem_1fr]" : ""}`}>
      <div className="min-w-0 space-y-4" hidden={!voting}>
        <Section card title={t("floor")}>
          <Hemicycle
            debate={debate}
            camps={camps}
            speaking={debate.participants.filter((seat) => speeches(seat).length).map((seat) => seat.id)}
          />
        </Section>
        <div className="space-y-4 max-lg:hidden">
          <Charts debate={debate} />
        </div>
      </div>
      <div
        className={`grid min-w-0 gap-4 ${voting ? "sm:grid-cols-2" : "grid-cols-[repeat(auto-fit,minmax(min(100%,19rem),1fr))]"}`}
      >
        {debate.status === "running" && debate.phase === "verdict" && isSeated(debate) && !isUnjudged(debate) && (
          <div className="col-span-full">
            <Section
              card
              title={`${named("judge", debate.protocol, t("judge.debate"))} · ${modelName(judge?.participant ?? debate.details.judge)}`}
            >
              <Speech speech={judge} />
            </Section>
          </div>
        )}
        {shown.map((seat) => {
          const [now, turn] = [speeches(seat), lastTurn(turns, seat.id)];
          return (
            <article key={seat.id} className="card space-y-3">
              <SeatName seat={seat} rank={rankIn(camps, seat.id)} />
              {now.map((speech, rank) => (
                <Speech key={rank} speech={speech} />
              ))}
              {!now.some((speech) => speech.text) && turn && (
                <TurnBody turn={turn} participants={debate.participants} />
              )}
              {!now.length && !turn && <p className="text-sm text-soft">{t("waiting")}</p>}
            </article>
          );
        })}
      </div>
      <div className="space-y-4 lg:hidden">
        <Charts debate={debate} />
      </div>
    </div>
  );
}

function Speech({ speech }: { speech?: Speaking }) {
  const { t } = useWords();
  return (
    <div aria-busy className="space-y-2 text-sm">
      {speech?.tools.map((call, rank) => (
        <ToolLine key={rank} call={call} />
      ))}
      {speech?.text ? (
        <Prose text={(speech.missed ? "…" : "") + speech.text} />
      ) : (
        <p className="text-soft">{t("thinking")}</p>
      )}
    </div>
  );
}
