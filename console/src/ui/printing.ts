// Whether the page is being printed, when all that is folded must be on it.
import { useSyncExternalStore } from "react";
import { flushSync } from "react-dom";

const listeners = new Set<() => void>();
const media = matchMedia("print");
let printing = media.matches;

function change(now: boolean) {
  printing = now;
  // The browser lays the pages out as soon as this returns.
  flushSync(() => listeners.forEach((listener) => listener()));
}
addEventListener("beforeprint", () => change(true));
addEventListener("afterprint", () => change(false));
media.addEventListener("change", ({ matches }) => change(matches));

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

export const usePrinting = () => useSyncExternalStore(subscribe, () => printing);
