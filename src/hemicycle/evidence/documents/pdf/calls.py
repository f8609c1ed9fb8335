"""PDFium's functions that are called for each word or object, with plain addresses.

pypdfium2 wraps every handle in an object, which takes longer than the call itself.
"""

import ctypes
from ctypes import c_int, c_void_p
from typing import Any

import pypdfium2.raw as pdfium


def address(handle: Any) -> int:
    return ctypes.cast(handle, c_void_p).value or 0


def _plain(name: str, result: Any, arguments: str) -> Any:
    kinds = [{"p": c_void_p, "i": c_int}[kind] for kind in arguments]
    return ctypes.PYFUNCTYPE(result, *kinds)(address(getattr(pdfium, name)))


object_of_character = _plain("FPDFText_GetTextObject", c_void_p, "pi")
loose_box = _plain("FPDFText_GetLooseCharBox", c_int, "pip")
tight_box = _plain("FPDFText_GetCharBox", c_int, "pipppp")
page_object = _plain("FPDFPage_GetObject", c_void_p, "pi")
form_count = _plain("FPDFFormObj_CountObjects", c_int, "p")
form_object = _plain("FPDFFormObj_GetObject", c_void_p, "pi")
kind_of = _plain("FPDFPageObj_GetType", c_int, "p")
bounds = _plain("FPDFPageObj_GetBounds", c_int, "ppppp")
matrix = _plain("FPDFPageObj_GetMatrix", c_int, "pp")
fill_colour = _plain("FPDFPageObj_GetFillColor", c_int, "ppppp")
stroke_width = _plain("FPDFPageObj_GetStrokeWidth", c_int, "pp")
font_size = _plain("FPDFTextObj_GetFontSize", c_int, "pp")
render_mode = _plain("FPDFTextObj_GetTextRenderMode", c_int, "p")
set_active = _plain("FPDFPageObj_SetIsActive", c_int, "pi")
draw_mode = _plain("FPDFPath_GetDrawMode", c_int, "ppp")
segment_count = _plain("FPDFPath_CountSegments", c_int, "p")
segment = _plain("FPDFPath_GetPathSegment", c_void_p, "pi")
segment_point = _plain("FPDFPathSegment_GetPoint", c_int, "ppp")
segment_kind = _plain("FPDFPathSegment_GetType", c_int, "p")
clip_of = _plain("FPDFPageObj_GetClipPath", c_void_p, "p")
clip_count = _plain("FPDFClipPath_CountPaths", c_int, "p")
clip_segment_count = _plain("FPDFClipPath_CountPathSegments", c_int, "pi")
clip_segment = _plain("FPDFClipPath_GetPathSegment", c_void_p, "pii")
mark_count = _plain("FPDFPageObj_CountMarks", c_int, "p")
mark = _plain("FPDFPageObj_GetMark", c_void_p, "pi")
mark_name = _plain("FPDFPageObjMark_GetName", c_int, "ppip")
