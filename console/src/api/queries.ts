import { keepPreviousData, QueryClient, useMutation, useQuery } from "@tanstack/react-query";

import { token } from "../kept";
import { api, ApiError } from "./http";
import type { Debate, Identity, Reply } from "./types";

export const cache = new QueryClient({
  defaultOptions: {
    // The server may well be on this machine, so being offline is no reason to wait.
    queries: {
      networkMode: "always",
      retry: (count, error) => error instanceof ApiError && error.passing && count < 2,
    },
    mutations: { networkMode: "always" },
  },
});
token.subscribe(() => cache.clear());

interface Options {
  every?: number;
  enabled?: boolean;
  freshFor?: number;
  /** Shows what the path before gave, until this one has come. */
  smooth?: boolean;
}

export function useApi<T>(path: string, options: Options = {}) {
  return useQuery({
    placeholderData: options.smooth ? keepPreviousData : undefined,
    queryKey: [path],
    queryFn: () => api<T>(path),
    refetchInterval: options.every,
    staleTime: options.freshFor,
    enabled: options.enabled,
  });
}

export const useIdentity = (every?: number) => useApi<Identity>("/whoami", { every, freshFor: 10_000 });
export const useModels = () => useApi<Reply<"Models">>("/models", { freshFor: 60_000 });
export const useCalibrations = () => useApi<Reply<"CalibrationList">>("/calibrations", { freshFor: 10_000 });
export const useHealth = () => useApi<Reply<"ModelHealth">>("/model-health", { every: 10_000, freshFor: 5000 });

/** Fetches again whatever has been read from under this path. */
export const refresh = (path: string) =>
  cache.invalidateQueries({ predicate: ({ queryKey }) => String(queryKey[0]).startsWith(path) });

export function useModelName() {
  const models = useModels().data?.models;
  return (id: string) => models?.find((model) => model.id === id)?.display_name ?? id;
}

export function useMay(permission: "write" | "admin") {
  const held = useIdentity().data?.permissions ?? [];
  return held.includes("admin") || held.includes(permission);
}

/** Of the month's budget. Null if there is none. */
export function useBudgetLeft(every?: number) {
  const me = useIdentity(every).data;
  return me && me.monthly_budget_usd !== null ? Math.max(0, me.monthly_budget_usd - me.spent_this_month_usd) : null;
}

export const debatePath = (id: string) => `/debates/${encodeURIComponent(id)}`;

export function useDebateAction(debate: Debate, action: "cancel" | "answer" | "resume") {
  return useMutation({
    mutationFn: (body: object) => api(`${debatePath(debate.id)}/${action}`, { body }),
    // The button that had the focus is about to go.
    onSuccess: () => document.querySelector("main")?.focus({ preventScroll: true }),
    // Also after a refusal, which mostly means that the debate has moved on.
    onSettled: () => cache.invalidateQueries({ queryKey: [debatePath(debate.id)] }),
  });
}
