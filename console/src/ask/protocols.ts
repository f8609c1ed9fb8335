// The protocols that the server offers, and the options that each takes.
import { useApi } from "../api/queries";
import type { Reply } from "../api/types";

export type Offer = Reply<"Protocols">;

export const useOffer = () => useApi<Offer>("/protocols", { freshFor: Infinity });

export const protocolIn = (offer: Offer, name: string) => offer.protocols.find((one) => one.name === name);

export function takes(offer: Offer, protocol: string, option: string) {
  const takers = offer.options.find(({ name }) => name === option)?.protocols ?? [];
  return !takers.length || takers.includes(protocol);
}

/** Those that a protocol declares for itself, and that one field can hold. */
export const ownOptions = (offer: Offer, protocol: string) =>
  offer.options.filter(
    ({ name, type }) => protocolIn(offer, protocol)?.own_options.includes(name) && !["array", "object"].includes(type),
  );
