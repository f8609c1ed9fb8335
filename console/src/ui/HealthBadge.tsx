import type { Reply } from "../api/types";
import { useWords } from "../text";
import { Badge } from "./parts";

export function HealthBadge({ health: { status, message } }: { health: Reply<"ProviderHealth"> }) {
  const tone = status === "ok" ? "good" : status.startsWith("not_") ? "plain" : "bad";
  return (
    <span title={message}>
      <Badge tone={tone}>{useWords().named("health", status)}</Badge>
    </span>
  );
}
