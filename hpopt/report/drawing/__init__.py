"""Drawing. `plots` converts a plot to a `Scene`, which `svg` or `matplotlib_figure` renders.

Reports use the SVG renderer, because matplotlib takes about 60 ms for each figure.
"""
