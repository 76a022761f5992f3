import html
import re
from pathlib import Path

import pandas as pd
from matplotlib import pyplot
from oracles import blobs

from dkselect import select_k

NAME = "<script>alert('x')</script> $x^$"


def test_the_report_is_self_contained_and_names_stay_text():
    table = pd.DataFrame(blobs(), columns=[NAME, "b", "c", "d"])
    selection = select_k(table, features=list(table))
    selection.save("out")
    page = Path("out/report.html").read_text()
    assert "<script" not in page
    assert NAME in html.unescape(page)
    assert page.index(selection.reason) < page.index("<img")
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    assert Path("out/curves.png").read_bytes().startswith(b"\x89PNG")
    assert html.escape(page) in selection._repr_html_()


def test_plot_draws_each_curve():
    selection = select_k(blobs(), criteria=["silhouette", "davies_bouldin"])
    figure = selection.plot()
    for axes, name in zip(figure.axes, [*selection.choices, "inertia"], strict=True):
        assert list(axes.lines[1].get_ydata()) == list(selection.table[name])
    pyplot.close(figure)
