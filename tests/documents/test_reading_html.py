import pytest

from hemicycle.documents.reading import read_bytes


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<title>T</title><nav>Menu</nav><h2>Fees</h2><p>Ok</p><footer>©</footer>", "T\n\nMenu\n\n## Fees\n\nOk\n\n©"),
        ("<style>p{}</style><script>a='<p>b'</script><!-- c --><template><p>d</p></template>e", "e"),
        ("<p>un<b>paid</b>\n  &amp; due<br>now", "unpaid & due\nnow"),
        ("<pre>a\n  b<br>c</pre>", "a\n  b\nc"),
        ("<ol type=a start=3><li><p>x<ul><li>y</ul><li value=9>z</ol>", "c. x\n  - y\ni. z"),
        ("<table><tr><th>a<th>b<tr><td><p>1<p>2<td>3</table>", "a | b\n1; 2 | 3"),
        ("<table><tr><td rowspan=2>a<td colspan=2>b<td>c<tr><td>1<td>2<td>3</table>", "a | b |  | c\n | 1 | 2 | 3"),
        ("<table><tr><td><p>Hi</p><table><tr><td>a<td>b<tr><td>1<td>2</table></table>", "Hi\n\na | b\n1 | 2"),
        ("<table><tr><td>x<td><table><tr><td>a<td>b<tr><td>1<td>2</table></table>", "x | a, b; 1, 2"),
        ("<table><td>a<td>b</table>c", "a | b\n\nc"),
        ("10<sup>3</sup> for <del>9</del> 8, 1<sup>er</sup>", "10³ for ~~9~~ 8, 1er"),
        ("<input value=Ann><input type=checkbox checked>Yes<input type=hidden value=x>", "Ann ☒ Yes"),
        ("<html><body>a</body></html><p>b", "a\n\nb"),
        ('<?xml version="1.0" encoding="utf-8"?><html><head><script src="a"/></head><body>a</body></html>', "a"),
        ("<div><font>" * 5000 + "deep", "deep"),
    ],
    ids=lambda text: text[:25],
)
def test_everything_visible_is_read(page, text):
    assert read_bytes("a.html", page.encode()).text == text


def test_the_charset_of_the_page_is_used():
    page = '<meta http-equiv="Content-Type" content="text/html; charset=koi8-r"><p>да'
    assert read_bytes("a.htm", page.encode("koi8_r")).text == "да"


def test_images_and_frames_are_caveats():
    document = read_bytes("a.html", b'<p>See <img alt="the plan"><img src=b><iframe src=c></iframe>')
    assert document.text == "See [Image: the plan]"
    assert document.caveats == ["2 images were not read.", "1 embedded object was not read."]


def test_a_page_is_known_under_an_office_extension_but_not_in_source_code():
    page = b"<html><table><tr><td>a<td>b</table></html>"
    assert read_bytes("report.xls", page).text == "a | b"
    assert read_bytes("page.jinja", page).text == page.decode()


@pytest.mark.parametrize(
    ("html", "seen"),
    [
        ('Pay <span style="background:#000">Ann</span> now', "Pay [redacted] now"),
        ('Pay <span style="background:currentColor">Ann</span> now', "Pay [redacted] now"),
        ("<style>p{--k:#000}b{color:var(--k);background:var(--k)}</style><p>Pay <b>Ann</b>", "Pay [redacted]"),
        ('<div style="display:flex"><span>Qty</span><span>2</span><span>15</span></div>', "Qty 2; 15"),
        ('<span style="display:block">100</span><span style="display:block">200</span>', "100\n200"),
        ("<table><tr><td>Ink<td>2<br>150</table>", "Ink | 2; 150"),
        ('<ol style="list-style-type:lower-alpha"><li>One</ol>', "a. One"),
        ("<select><option>Refused<option selected>Approved</select>", "Approved"),
        ('<style>b::before{content:"-"}</style><b>45</b>', "-45"),
        ("<style>p{display:none}@media (min-width:64rem){p{display:block}}</style><p>Wide", "Wide"),
        ('<div style="font-size:0">Gone<p style="font:14px Arial">Seen</div>', "Seen"),
        ('<p style="color:transparent;-webkit-background-clip:text">Shaded', "Shaded"),
        ("<style>p{color:#fff}p::before{background:#024}</style><p>Over a ground", "Over a ground"),
        ("<dialog>Closed</dialog>Open", "Open"),
    ],
)
def test_styles_decide_what_is_seen(html, seen):
    assert read_bytes("a.html", html.encode()).text == seen
