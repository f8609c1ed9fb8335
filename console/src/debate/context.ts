// What any turn or quote on a debate's page may need.
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { createContext, useMemo } from "react";

import { api } from "../api/http";
import { debatePath } from "../api/queries";
import type { Debate, Reply } from "../api/types";

export const DebateContext = createContext({ protocol: "", passages: [] as Reply<"Passage">[] });

export function useContextOf(debate: Debate) {
  const checked = useMemo(() => JSON.stringify(debate).split('"verified":true').length - 1, [debate]);
  const { data } = useQuery({
    queryKey: ["passages", debate.id, checked],
    queryFn: () => api<Reply<"Passages">>(`${debatePath(debate.id)}/passages`),
    enabled: checked > 0,
    placeholderData: keepPreviousData,
    staleTime: Infinity,
  });
  return useMemo(() => ({ protocol: debate.protocol, passages: data?.passages ?? [] }), [debate.protocol, data]);
}
