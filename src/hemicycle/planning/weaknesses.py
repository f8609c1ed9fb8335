"""What is known to weaken a debate before it begins."""

from collections.abc import Sequence

from hemicycle.core.debate import Notice
from hemicycle.core.limits import MAX_IMAGES
from hemicycle.core.model_spec import ModelSpec
from hemicycle.core.phrases import say
from hemicycle.core.plan import Plan
from hemicycle.core.text import one_line
from hemicycle.core.tools import FETCH_PAGE
from hemicycle.models import scripted
from hemicycle.planning.sources import Stock
from hemicycle.rules.privacy import closed_by_material

_FILES_NAMED = 20


def warnings_of(plan: Plan, panel: Sequence[ModelSpec], stock: Stock) -> list[Notice]:
    found: dict[str, dict[str, object]] = {}
    if acted := [model.id for model in plan.models if model.provider == scripted.PROVIDER]:
        found["scripted"] = {"models": ", ".join(acted)}
    if small := all(model.small for model in panel):
        found["small_panel"] = {}
    if len({model.maker for model in panel}) == 1:
        found["one_maker"] = {"maker": panel[0].maker}
    if stock.skipped:
        files = _listed([one_line(file, 160) for file in stock.skipped])
        found["files_skipped"] = {"count": len(stock.skipped), "files": files}
    if stock.masked:
        found["secrets_masked"] = {"places": _listed(list(dict.fromkeys(stock.masked)))}
    if blank := [source for source in plan.sources if source.pages_without_text]:
        counts = (f"{one_line(s.title, 80)} ({len(s.pages_without_text)} p.)" for s in blank[:_FILES_NAMED])
        found["pages_without_text"] = {"counts": "; ".join(counts)}
    documents = stock.library.documents.values()
    if pictured := sum(len(document.ocr_pages) or len(document.images) for document in documents if document.images):
        if blind := [model.id for model in panel if not model.takes_images]:
            found["images_unseen"] = {"models": ", ".join(blind)}
        if pictured > MAX_IMAGES and len(blind) < len(panel):
            found["images_left_out"] = {"most": MAX_IMAGES}
    # With no search, pages alone are of too little use to be missed.
    missed = [name for name in stock.tools if name != FETCH_PAGE and closed_by_material(plan, name)]
    if missed and not (small and plan.request.protocol == "debate"):
        found["outside_closed"] = {}
    return [Notice(code=code, message=say(code, plan.language, **values)) for code, values in found.items()]


def _listed(names: Sequence[str]) -> str:
    return "; ".join([*names[:_FILES_NAMED], *["…"] * (len(names) > _FILES_NAMED)])
