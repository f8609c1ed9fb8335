"""How much room to think a call gets when money is short, by what its model has needed so far in this debate."""

import sys
from collections.abc import Callable, Sequence

from hemicycle.core.call import Call, Cut, Tokens
from hemicycle.core.model_spec import ModelSpec

Reservation = Callable[[Call, ModelSpec], float]

_MARGIN = 1.2
_UNCOUNTED_SHARE = 0.1


class Room:
    def __init__(self) -> None:
        self.cut_short: dict[str, Cut] = {}
        """The models that have turned out to need a higher output limit."""
        self._written: dict[str, int] = {}
        self._uncounted: set[str] = set()

    def note_cut(self, model: ModelSpec, cut: Cut | None) -> None:
        if cut and self.cut_short.get(model.id) != "thinking":
            self.cut_short[model.id] = cut

    def note_reply(self, model: ModelSpec, tokens: Tokens) -> None:
        if tokens.estimated:
            self._uncounted.add(model.id)
        elif model.thinks or model.id in self.cut_short:
            self._written[model.id] = tokens.output

    def needed(self, call: Call, model: ModelSpec) -> Call:
        """The call, with the room that its model's last reply took."""
        least = call.max_output - call.spare
        return call.with_spare(max(0, int(self._written.get(model.id, 0) * _MARGIN) - least))

    def affordable(
        self, call: Call, models: Sequence[ModelSpec], free: float, share: float, reservation: Reservation
    ) -> int:
        """The same spare tokens for all these `models`, of which the first speaks, out of a `share` of `free` dollars.

        It takes more if it has needed more. It takes little if its provider gives no counts, since each call is then
        charged its whole limit.
        """
        model, least = models[0], call.with_spare(0)
        a_token = sum(reservation(least.with_spare(1), one) - reservation(least, one) for one in models)
        most = min(max(0.0, free / a_token), sys.maxsize) if a_token else sys.maxsize
        fair = most * (_UNCOUNTED_SHARE if model.id in self._uncounted and share < 1 else share)
        return int(min(call.spare, most, max(fair, self.needed(call, model).spare)))
