from datetime import date

from lxml import etree
from pptx import Presentation
from pptx.chart.data import CategoryChartData, XyChartData
from pptx.enum.chart import XL_CHART_TYPE

from hemicycle.documents.reading import read_bytes
from tests.documents.samples import saved

DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"


def read(fill):
    deck = Presentation()
    fill(deck.slides.add_slide(deck.slide_layouts[6]).shapes)
    return read_bytes("a.pptx", saved(deck)).text.strip()


def chart(kind, data):
    return read(lambda shapes: shapes.add_chart(kind, 0, 0, 10**6, 10**6, data))


def test_a_chart_gives_its_figures_as_they_show():
    data = CategoryChartData(number_format="0.0%")
    data.categories = [date(2024, 1, 31)]
    data.add_series("Margin", [0.125])
    assert chart(XL_CHART_TYPE.LINE, data) == "Chart | Margin\n2024-01-31 | 12.5%"


def test_each_series_of_a_scatter_has_its_own_places():
    data = XyChartData()
    data.add_series("A").add_data_point(10, 1)
    data.add_series("B").add_data_point(500, 7)
    assert chart(XL_CHART_TYPE.XY_SCATTER, data) == "Chart | x | y\nA | 10 | 1\nB | 500 | 7"


def test_lists_are_numbered_by_level_and_a_black_highlight_hides():
    def fill(shapes):
        frame = shapes.add_textbox(0, 0, 10**6, 10**6).text_frame
        for level, kind, text in (
            (0, "arabicPeriod", "Scope"),
            (1, "alphaLcParenR", "Build"),
            (0, "arabicPeriod", "Ann"),
        ):
            paragraph = frame.add_paragraph()
            paragraph.text, paragraph.level = text, level
            etree.SubElement(paragraph._p.pPr, f"{DRAWING}buAutoNum", type=kind)
        mark = etree.SubElement(paragraph.runs[0]._r.get_or_add_rPr(), f"{DRAWING}highlight")
        etree.SubElement(mark, f"{DRAWING}srgbClr", val="000000")

    assert read(fill).split("\n\n") == ["1. Scope", "a) Build", "2. [redacted]"]
