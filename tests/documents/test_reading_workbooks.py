import io
from datetime import date, datetime, time, timedelta

import pytest
from openpyxl import Workbook
from openpyxl.chart import BarChart
from openpyxl.comments import Comment
from openpyxl.drawing.image import Image
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Font, PatternFill
from openpyxl.utils.datetime import MAC_EPOCH

from hemicycle.documents.reading import read_bytes
from tests.documents.samples import png, saved, xlsx, xlsx_of_xml

SHOWN = [
    (0.1 + 0.2, "General", "0.3"),
    (123456789012345, "General", "123456789012345"),
    (0.00001, "General", "0.00001"),
    (True, "General", "TRUE"),
    ("007", "0.00", "007"),
    (0.125, "0%", "13%"),
    (-0.07, "0.00%", "-7.00%"),
    (2.675, "0.00", "2.68"),
    (0, "#,##0", "0"),
    (1.5, "0.0##", "1.5"),
    (1234567.891, '#,##0.00\\ "€"', "1,234,567.89 €"),
    (1234.5, "#,##0.00\\ [$€-40C]", "1,234.50 €"),
    (-1234.5, '"$"#,##0.00', "-$1,234.50"),
    (-1234.5, "#,##0.00_);[Red](#,##0.00)", "(1,234.50)"),
    (-5, "0;[Red]0", "-5"),
    (0, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$-"),
    (2_500_000, '0.0,,"M"', "2.5M"),
    (1500, '[>=1000000]0.0,,"M";[>=1000]0.0,"k";0', "1.5k"),
    (1200, "00000", "01200"),
    (612345678, '0#" "##" "##" "##" "##', "06 12 34 56 78"),
    (12345, "0.00E+00", "1.23E+04"),
    (1.5, "# ?/?", "1 1/2"),
    (12, '0 "days"', "12 days"),
    (12, 'General" m"', "12 m"),
    (42, ";;;", "⟦hidden: 42⟧"),
    (date(2024, 2, 1), "mm-dd-yy", "2024-02-01"),
    (date(2024, 2, 1), "[$-40C]d mmmm yyyy;@", "2024-02-01"),
    (date(2024, 2, 1), "mmm-yy", "2024-02"),
    (datetime(2024, 2, 1, 14, 30), "dd/mm/yyyy h:mm AM/PM", "2024-02-01 14:30"),
    (time(9, 5, 7), "h:mm:ss", "09:05:07"),
    (timedelta(hours=37, minutes=30), "[h]:mm", "37:30"),
    (1e12, "yyyy-mm-dd", "1000000000000"),
]


@pytest.mark.parametrize(("value", "code", "shown"), SHOWN)
def test_a_cell_reads_as_it_is_shown(value, code, shown):
    workbook = Workbook()
    workbook.active.cell(1, 1, value).number_format = code
    assert read_bytes("a.xlsx", saved(workbook)).text == f"## Sheet: Sheet\n{shown}"


def test_dates_of_an_old_mac_are_not_four_years_early():
    workbook = Workbook()
    workbook.epoch = MAC_EPOCH
    workbook.active.append([date(2024, 2, 1)])
    assert read_bytes("a.xlsx", saved(workbook)).text.endswith("\n2024-02-01")


def test_every_sheet_is_read_by_name():
    raw = xlsx({"Été": [["a", "b", "c"], [], [1, None, "x\ny"]], "Empty": [], "Last": [["z"]]})
    text = "## Sheet: Été\na | b | c\n1 |  | x y\n\n## Sheet: Empty\n\n## Sheet: Last\nz"
    assert read_bytes("misnamed.xls", raw).text == text


def test_what_is_hidden_or_not_read_is_a_caveat():
    workbook = Workbook()
    sheet = workbook.create_sheet("Costs")
    sheet.sheet_state = "hidden"
    sheet.append([2, "=A1*2"])
    sheet.row_dimensions[1].hidden = True
    sheet["A1"].comment = Comment("Check this", "Zoé")
    sheet["A1"].hyperlink = "https://example.org/"
    sheet.oddFooter.center.text = "Draft"
    sheet.add_chart(BarChart())
    sheet.add_image(Image(io.BytesIO(png())))
    document = read_bytes("a.xlsx", saved(workbook))
    assert document.text.split("\n")[2:] == [
        *("## Sheet: Costs (hidden)", "⟦hidden: 2 | =A1*2⟧", "⟦hidden: [Link on A1: https://example.org/]⟧"),
        *("⟦hidden: [Header or footer: Draft]⟧", "⟦hidden: [Comment on A1: Check this]⟧"),
    ]
    assert document.caveats == [
        'The sheet "Costs" is hidden. What is marked as hidden cannot be quoted.',
        "The file holds no result for 1 formula, so the formula is given.",
        "1 chart was not read.",
        "1 image was not read.",
    ]


def test_a_wrong_dimension_and_a_distant_cell_change_nothing():
    rows = '<row r="1"><c r="A1"><v>1</v></c></row><row r="1048576"><c r="XFD1048576"><v>2</v></c></row>'
    raw = xlsx_of_xml(f'<dimension ref="A1"/><sheetData>{rows}</sheetData>')
    assert read_bytes("a.xlsx", raw).text == "## Sheet: Data\n1\n | 2"


def test_cells_are_read_however_a_program_wrote_them():
    cells = (
        '<c t="s"><v>0</v></c><c t="inlineStr"><is><t>a_x000D_b</t></is></c><c><f>1+1</f><v>2</v></c>'
        '<c t="str"><f>""</f><v></v></c><c t="e"><v>#DIV/0!</v></c><c t="d"><v>2024-02-01T10:00:00Z</v></c>'
    )
    strings = "<si><r><t>ri</t></r><r><t>ch</t></r><rPh><t>sound</t></rPh></si>"
    document = read_bytes("a.xlsx", xlsx_of_xml(f"<sheetData><row>{cells}</row></sheetData>", strings))
    assert (document.text, document.caveats) == ("## Sheet: Data\nrich | a b | 2 | #DIV/0! | 2024-02-01 10:00:00", [])


def test_black_cells_blank_formats_and_the_reach_of_a_rule():
    sheet = (workbook := Workbook()).active
    sheet.append(["secret", 999, "unseen", "on red"])
    sheet["A1"].fill, sheet["B1"].number_format = PatternFill("solid", fgColor="000000"), ";;;"
    sheet["C1"].font = sheet["D1"].font = Font(color="FFFFFF")
    sheet.conditional_formatting.add("D1:D9", FormulaRule(["TRUE"], font=Font(strike=True)))
    document = read_bytes("a.xlsx", saved(workbook))
    assert document.text.endswith("[redacted] | ⟦hidden: 999⟧ | ⟦hidden: unseen⟧ | on red")
    assert "A conditional format may strike" in document.caveats[-1]
