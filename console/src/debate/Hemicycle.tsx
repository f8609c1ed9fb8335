import type { Debate } from "../api/types";
import { useWords } from "../text";
import { shortened } from "../ui/hooks";
import { type Camp, colourOf, markOf, rankIn, turnsOf } from "./reading";

const [CENTRE_X, FLOOR_Y, RADIUS, SEAT] = [170, 158, 128, 19];

function placeOf(rank: number, count: number) {
  const margin = count > 5 ? 0.04 : 0.5 / count;
  const angle = Math.PI * (count > 1 ? margin + (rank / (count - 1)) * (1 - 2 * margin) : 0.5);
  return { x: CENTRE_X - RADIUS * Math.cos(angle), y: FLOOR_Y - RADIUS * Math.sin(angle) };
}

/** A curve through the floor, which stops at the edge of each seat. Two seats that challenge each other get two lanes. */
function arrow(from: { x: number; y: number }, to: { x: number; y: number }) {
  const bend = from.x < to.x ? 0.35 : 0.75;
  const [midX, midY] = [(from.x + to.x) / 2, (from.y + to.y) / 2];
  const via = { x: midX + (CENTRE_X - midX) * bend, y: midY + (FLOOR_Y - midY) * bend - (1 - bend) * 14 };
  const edge = (seat: typeof from, gap: number) => {
    const share = gap / Math.hypot(via.x - seat.x, via.y - seat.y);
    return `${seat.x + (via.x - seat.x) * share} ${seat.y + (via.y - seat.y) * share}`;
  };
  return `M ${edge(from, SEAT + 4)} Q ${via.x} ${via.y} ${edge(to, SEAT + 7)}`;
}

export function Hemicycle({ debate, camps, speaking = [] }: { debate: Debate; camps: Camp[]; speaking?: string[] }) {
  const { t, answerOf } = useWords();
  // It shows the vote, in which a council's other roles have no part.
  const seats = debate.participants.filter(
    (seat) =>
      seat.role === "seat" || rankIn(camps, seat.id) !== undefined || (seat.label && speaking.includes(seat.id)),
  );
  const places = new Map(seats.map((seat, rank) => [seat.id, placeOf(rank, seats.length)]));
  const challenges = turnsOf(debate).filter((turn) => turn.position?.challenged);
  const latest = challenges.filter((turn) => turn.round_number === challenges.at(-1)?.round_number);
  return (
    <figure className="space-y-3">
      <svg viewBox="0 0 340 176" role="img" aria-label={t("floorImage")} className="mx-auto w-full max-w-sm">
        <marker id="tip" viewBox="0 0 8 8" refX="6" refY="4" markerWidth="5" markerHeight="5" orient="auto">
          <path d="M0 0 8 4 0 8z" className="fill-edge" />
        </marker>
        <path
          d={`M ${CENTRE_X - RADIUS} ${FLOOR_Y} a ${RADIUS} ${RADIUS} 0 0 1 ${2 * RADIUS} 0`}
          fill="none"
          strokeWidth={52}
          className="stroke-well"
        />
        {latest.map(({ participant_id, position }) => {
          const [from, to] = [places.get(participant_id), places.get(position?.challenged ?? "")];
          return (
            from &&
            to && (
              <path
                key={participant_id}
                d={arrow(from, to)}
                fill="none"
                strokeWidth={1.4}
                markerEnd="url(#tip)"
                className="stroke-edge"
              />
            )
          );
        })}
        {seats.map((seat) => {
          const { x, y } = places.get(seat.id) ?? { x: 0, y: 0 };
          const rank = rankIn(camps, seat.id);
          return (
            <g
              key={seat.id}
              transform={`translate(${x} ${y})`}
              opacity={seat.active ? 1 : 0.35}
              style={{ color: colourOf(rank) }}
            >
              <title>{`${seat.persona_name}, ${seat.display_name}`}</title>
              {speaking.includes(seat.id) && (
                <circle
                  r={SEAT + 4}
                  fill="none"
                  stroke="currentColor"
                  strokeWidth={2}
                  className="motion-safe:animate-pulse"
                />
              )}
              <circle r={SEAT} className={rank === undefined ? "fill-card stroke-edge" : "fill-current"} />
              <text
                y={5}
                textAnchor="middle"
                className={`text-sm font-semibold ${rank === undefined ? "fill-ink" : "fill-on-accent"}`}
              >
                {markOf(seat)}
              </text>
            </g>
          );
        })}
      </svg>
      <figcaption>
        <ul className="flex flex-wrap justify-center gap-x-4 gap-y-1 text-sm">
          {(debate.verdict ? [] : camps).map(({ answer, members, rank }) => (
            <li key={answer} className="flex items-baseline gap-1.5">
              <span className="size-2.5 shrink-0 rounded-full" style={{ background: colourOf(rank) }} />
              <span>
                {shortened(answerOf(debate.protocol, answer), 60)}{" "}
                <span className="text-soft">
                  (
                  {seats
                    .filter((seat) => members.includes(seat.id))
                    .map(markOf)
                    .join(", ")}
                  )
                </span>
              </span>
            </li>
          ))}
          {latest.length > 0 && <li className="self-center text-xs text-soft">→ {t("arrowMeans")}</li>}
        </ul>
      </figcaption>
    </figure>
  );
}
