import io
import re
import sys
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from hpopt.report.charts import ConfusionPlot, Line, LinePlot, SurfacePlot
from hpopt.report.drawing.matplotlib_figure import draw_figure
from hpopt.report.drawing.plots import build_scene
from hpopt.report.drawing.scene import fit_limits, make_numeric_axis
from hpopt.report.drawing.svg import render_svg


def parse_svg(plot):
    return ElementTree.fromstring(render_svg(build_scene(plot)))


def read_first_image(plot):
    encoded = re.search('base64,([^"]*)', render_svg(build_scene(plot)))[1]
    return np.array(Image.open(io.BytesIO(b64decode(encoded))).convert("L"))


@pytest.mark.parametrize("is_log", [False, True])
def test_numeric_axis_has_a_few_ticks_whose_labels_equal_their_values(is_log):
    rng = np.random.default_rng(0)
    for _ in range(300):
        low = 10 ** rng.uniform(-9, 9) * (1 if is_log else rng.choice([-1, 1]))
        limits = fit_limits([low, low + abs(low) * 10 ** rng.uniform(-4, 9)], is_log)
        axis = make_numeric_axis("x", limits, is_log=is_log)
        assert 2 <= len(axis.ticks) <= 8
        assert np.abs(axis.to_fractions(list(axis.ticks)) - 0.5).max() < 0.5001
        labels = [float(text.replace(",", "")) for text in axis.ticks.values()]
        assert labels == pytest.approx(list(axis.ticks), rel=1e-9, abs=0)


@pytest.mark.parametrize("is_log", [False, True])
def test_svg_draws_point_at_the_ticks_that_have_its_values(is_log):
    line = Line("a", np.array([1.0, 100, 300]), np.array([0.21, 0.6, 0.79]))
    svg = parse_svg(LinePlot("x", "y", [line], is_percentage=True, log_x=is_log))
    positions = {t.text: re.findall(r"[\d.]+", t.get("transform")) for t in svg.findall("{*}text")}
    points = svg.find("{*}g/{*}polyline").get("points").split()
    assert points[1] == f"{positions['100'][0]},{positions['60'][1]}"
    assert float(positions["60"][1]) < float(positions["40"][1])


@pytest.mark.parametrize("y", [[0, 0], [1, 1 + 1e-15], [0, 1e-310], [-1, sys.float_info.max]])
def test_svg_draws_both_points_of_extreme_range(y):
    svg = parse_svg(LinePlot("x", "y", [Line("a", np.array([1.0, 2]), np.array(y, float))]))
    assert len(svg.findall("{*}use")) == 2


def test_confusion_image_has_true_classes_as_rows_from_the_top():
    image = read_first_image(ConfusionPlot(["a", "b"], np.array([[0, 9], [4, 4]])))
    assert image[0, 1] < image[1, 0] == image[1, 1] < image[0, 0]


def test_surface_has_first_row_at_the_bottom_in_svg_and_matplotlib():
    scores, points = np.array([[0.0, 0], [0, 1]]), np.empty((0, 2))
    plot = SurfacePlot("x", "y", "score", (0, 1, 0, 1), scores, points, points, (np.nan, np.nan))
    assert read_first_image(plot).argmax() == 1
    (image,) = draw_figure(build_scene(plot), "").axes[0].images
    assert (image.origin, image.get_array().argmax()) == ("upper", 1)


def test_matplotlib_figure_keeps_labels_literal():
    labels = ["_x", r"$\oops$"]
    lines = [Line(label, np.arange(2.0), np.arange(2.0)) for label in labels]
    figure = draw_figure(build_scene(LinePlot(labels[1], "y", lines)), labels[1])
    figure.savefig(io.BytesIO(), format="svg")
    assert [text.get_text() for text in figure.legends[0].get_texts()] == labels
