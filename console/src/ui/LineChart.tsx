export interface Series {
  name: string;
  colour: string;
  dash?: string;
  points: [round: number, value: number][];
}

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [360, 150, 34, 12, 8, 22];

interface Props {
  label: string;
  series: Series[];
  top: number;
  threshold?: number;
  format: (value: number) => string;
}

export function LineChart({ label, series, top, threshold, format }: Props) {
  const last = Math.max(1, ...series.flatMap((one) => one.points.map(([round]) => round)));
  const x = (round: number) => LEFT + (round / last) * (WIDTH - LEFT - RIGHT);
  const y = (value: number) => TOP + (1 - value / top) * (HEIGHT - TOP - BOTTOM);
  const rounds = Array.from({ length: last + 1 }, (_, round) => round).filter((round) => last <= 10 || round % 5 === 0);
  const told = series.map((one) => `${one.name}: ${one.points.map(([, value]) => format(value)).join("; ")}`);
  return (
    <svg
      viewBox={`0 0 ${WIDTH} ${HEIGHT}`}
      role="img"
      aria-label={`${label}. ${told.join(". ")}`}
      className="w-full text-[10px]"
    >
      {[0, top / 2, top].map((value) => (
        <g key={value}>
          <line x1={LEFT} x2={WIDTH - RIGHT} y1={y(value)} y2={y(value)} className="stroke-line" />
          <text x={LEFT - 8} y={y(value) + 3} textAnchor="end" className="fill-soft">
            {format(value)}
          </text>
        </g>
      ))}
      {rounds.map((round) => (
        <text key={round} x={x(round)} y={HEIGHT - 5} textAnchor="middle" className="fill-soft">
          {round}
        </text>
      ))}
      {threshold !== undefined && (
        <line
          x1={LEFT}
          x2={WIDTH - RIGHT}
          y1={y(threshold)}
          y2={y(threshold)}
          strokeDasharray="4 3"
          className="stroke-edge"
        />
      )}
      {series.map(({ name, colour, dash, points }) => (
        <g key={name} style={{ color: colour }}>
          <polyline
            points={points.map(([round, value]) => `${x(round)},${y(value)}`).join(" ")}
            fill="none"
            stroke="currentColor"
            strokeWidth={1.75}
            strokeDasharray={dash}
          />
          {points.map(([round, value]) => (
            <circle key={round} cx={x(round)} cy={y(value)} r={2.5} fill="currentColor" />
          ))}
        </g>
      ))}
    </svg>
  );
}
