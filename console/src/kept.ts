// Values that the browser keeps between visits.
import { useSyncExternalStore } from "react";

export class Kept {
  private value: string | null;
  private readonly listeners = new Set<() => void>();

  constructor(private readonly name: string) {
    this.value = this.stored();
    addEventListener("storage", (event) => {
      if (event.key === name) this.change(this.stored());
    });
  }

  get = () => this.value;

  /** What is not `lasting` is forgotten with the tab. */
  set(value: string | null, lasting = true) {
    try {
      sessionStorage.removeItem(this.name);
      if (value === null) localStorage.removeItem(this.name);
      else (lasting ? localStorage : sessionStorage).setItem(this.name, value);
    } catch {
      // Storage is off or full. The value still holds until the page is left.
    }
    this.change(value);
  }

  subscribe = (listener: () => void) => {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  };

  private change(value: string | null) {
    this.value = value;
    for (const listener of this.listeners) listener();
  }

  private stored() {
    try {
      return sessionStorage.getItem(this.name) ?? localStorage.getItem(this.name);
    } catch {
      return null;
    }
  }
}

export const useKept = (kept: Kept) => useSyncExternalStore(kept.subscribe, kept.get);

export const token = new Kept("hemicycle.token");
export const theme = new Kept("hemicycle.theme");
export const language = new Kept("hemicycle.language");
export const outage = new Kept("hemicycle.outage");
export const refused = new Kept("hemicycle.refused");
export const draft = new Kept("hemicycle.draft");
export const attempts = new Kept("hemicycle.attempts");

/** Tells texts apart without keeping them. Not `crypto.subtle`, which a page served over plain HTTP does not have. */
export function digest(text: string) {
  let [first, second] = [17, 5381];
  for (let at = 0; at < text.length; at++) {
    first = Math.imul(first ^ text.charCodeAt(at), 16777619);
    second = Math.imul(second, 33) + text.charCodeAt(at);
  }
  return `${first >>> 0}-${second >>> 0}`;
}
