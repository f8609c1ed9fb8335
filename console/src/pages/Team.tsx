import { useApi } from "../api/queries";
import type { Reply } from "../api/types";
import { Links } from "../debate/Links";
import { Budget } from "../managing/Budget";
import { NewToken, type Token, TokenLine, works } from "../managing/Tokens";
import { useWords } from "../text";
import { useTitle } from "../ui/hooks";
import { Folded, Pending, Section } from "../ui/parts";

const EVERY = { every: 10_000 };

export function Team() {
  const { t } = useWords();
  const owners = useApi<Reply<"OwnerList">>("/owners", EVERY);
  const tokens = useApi<Reply<"TokenList">>("/tokens", EVERY);
  useTitle(t("team"));
  if (!owners.data || !tokens.data) return <Pending query={owners.data ? tokens : owners} />;
  const [all, now] = [tokens.data.tokens, tokens.dataUpdatedAt];
  const admins = all.filter((token) => works(token, now) && token.permissions.includes("admin"));
  const lines = (some: Token[]) => (
    <ul className="divide-y divide-line">
      {some.map((token) => (
        <TokenLine key={token.hash_prefix} token={token} now={now} last={admins.length === 1} />
      ))}
    </ul>
  );
  return (
    <div className="space-y-6">
      <h1 className="title">{t("team")}</h1>
      <NewToken owners={owners.data.owners.map(({ name }) => name)} />
      <Section title={t("owners")}>
        <div className="grid items-start gap-3 md:grid-cols-2">
          {owners.data.owners.map((owner) => {
            const own = all.filter((token) => token.client_name === owner.name);
            const ended = own.filter((token) => !works(token, now));
            return (
              <article key={owner.name} aria-label={owner.name} className="card space-y-2">
                <h3 className="font-semibold">{owner.name}</h3>
                <Budget owner={owner} />
                {lines(own.filter((token) => works(token, now)))}
                {ended.length > 0 && <Folded title={t("endedTokens", { count: ended.length })}>{lines(ended)}</Folded>}
              </article>
            );
          })}
        </div>
      </Section>
      <Section title={t("links")}>
        <Links titled path="/links" />
      </Section>
    </div>
  );
}
