"""The charts of the HTML pages: that they show their data, and nothing else."""

import re
from xml.etree import ElementTree

import pytest

from asyncquery._views import charts

AWKWARD = ["<script>a&b</script>", "$x$ {{ y }} %s", "_a\x00\x1b\n\ud800\uffff", "x" * 999 + "end"]


def parsed(svg):
    return ElementTree.fromstring(svg)


def texts(svg, place="."):
    return [x.text for x in parsed(svg).iterfind(f"{place}//{{*}}text")]


def legend(svg):
    return texts(svg, ".//*[@class='legends']")


def ticks(svg, axis):
    """Where each label of an axis stands, in the coordinates of the plot."""
    (group,) = [x for x in parsed(svg).iter() if x.get("class", "").startswith(f"axis {axis}")]
    return {
        each.find("{*}text").text: float(
            each.find("{*}path").get("d")[1:].split()["xy".index(axis)]
        )
        for each in group.iterfind("{*}g")
    }


def dots(svg):
    return [float(x.get(key)) for x in parsed(svg).iterfind(".//{*}circle") for key in ("cx", "cy")]


def at(svg, *points):
    x, y = ticks(svg, "x"), ticks(svg, "y")
    return pytest.approx([place for a, b in points for place in (x[a], y[b])], abs=0.01)


def bars(svg):
    found = [x for x in parsed(svg).iterfind(".//{*}rect") if "rect" in x.get("class", "").split()]
    return [[float(x.get(key, 0)) for key in ("x", "y", "width", "height")] for x in found]


@pytest.mark.parametrize(
    "draw",
    [
        lambda names: charts.queries_by_size({name: [(1, 2), (3, 4)] for name in names}, []),
        lambda names: charts.latency_histogram({name: [(1e-6, 2e-6, 3)] for name in names}),
        lambda names: charts.verdicts_by_family(names, {"AC": [1] * len(names)}),
        lambda names: charts.relative_scores({name: [1, 0.5] for name in names}),
    ],
)
def test_a_chart_stands_alone_and_names_stay_text(draw):
    svg = draw(AWKWARD)
    shown = [*AWKWARD[:2], r"_a\x00\x1b \ud800" + "\ufffd", "x" * 14 + "…" + "x" * 12 + "end"]
    assert set(shown) <= set(texts(svg))
    tags = {x.tag.partition("}")[2] for x in parsed(svg).iter()}
    assert tags <= {"svg", "defs", "style", "g", "rect", "path", "circle", "text"}
    without_namespaces = re.sub(r'xmlns(:\w+)?="[^"]*"', "", svg)
    assert not re.search(r"//|href|url\(|@import|<!--|<\?xml-|\son\w+=", without_namespaces)
    assert svg == draw(AWKWARD)


def test_queries_stand_at_their_ticks_on_either_scale():
    svg = charts.queries_by_size({"a": [(6, 30), (2, 10)]}, [(6, 50)])
    assert dots(svg) == at(svg, ("2", "10"), ("6", "30"), ("6", "50"))
    assert legend(svg) == ["a", "budget"]
    svg = charts.queries_by_size({"a": [(0, 0), (1, 10), (10**8, 1000)]}, [])
    assert dots(svg) == at(svg, ("0", "0"), ("1", "10"), ("1e8", "1,000"))


@pytest.mark.parametrize("point", [(0, 0), (1, 1), (5000, 120_000), (10**18, 60)])
def test_one_case_is_inside_the_plot(point):
    x, y = dots(charts.queries_by_size({"a": [point]}, []))
    assert 0 <= x < 900 and 0 <= y < 380


def test_the_costliest_of_many_families_are_named():
    svg = charts.queries_by_size({f"f{i}": [(1, i), (2, i)] for i in range(40)}, [(1, 50)])
    assert legend(svg) == [*(f"f{i}" for i in range(39, 28, -1)), "29 others", "budget"]


def test_a_latency_bar_spans_its_times():
    svg = charts.latency_histogram({"p50": [(2e-4, 1e-3, 4)]})
    ((x, y, width, height),) = bars(svg)
    assert [x, y, x + width, y + height] == at(svg, ("200 us", "4"), ("1 ms", "0"))


def test_verdicts_are_stacked_beside_their_family():
    svg = charts.verdicts_by_family(["first", "second"], {"AC": [3, 1], "WA": [0, 4]})
    x = ticks(svg, "x")
    spans = [
        end
        for left, _, width, _ in sorted(bars(svg), key=lambda bar: (round(bar[1]), bar[0]))
        if width > 0
        for end in (left, left + width)
    ]
    assert spans == pytest.approx([x[label] for label in "030115"], abs=0.01)
    heights = {each.text: float(each.get("y")) for each in parsed(svg).iterfind(".//{*}text")}
    assert heights["first"] < heights["second"]


def test_scores_are_shown_case_by_case_or_as_means():
    svg = charts.relative_scores({"a": [1, 0.6, 0], "b": [0.8, 1, None]})
    expected = ("1", "100%"), ("2", "60%"), ("3", "0%"), ("1", "80%"), ("2", "100%")
    assert dots(svg) == at(svg, *expected)
    svg = charts.relative_scores({"a": [1, 0.8] * 15_000})
    assert dots(svg)[1::2] == pytest.approx([ticks(svg, "y")["90%"]] * 150, abs=0.01)
    assert "case (each point is the mean of 200)" in texts(svg)
    assert dots(charts.relative_scores({"a": [None], "b": []})) == []
