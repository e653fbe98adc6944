"""A NaN reaches the outputs that depend on its element, and no others."""

from functools import partial

import numpy as np
from models.case import F32_TOLERANCE, ort_session

from .single_node import Fixed, assert_cases_pass, node, reals, write_data_set


def with_nan(name, places, case, feeds):
    """An output depends on the elements at `places` if it moves when they do."""
    session = ort_session(case / "model.onnx")

    def changed(value):
        array = feeds[name].copy()
        array[places] = value
        return feeds | {name: array}

    (clean,), (moved,) = (session.run(None, changed(value)) for value in (0, 1e3))
    expected = np.where(np.abs(moved - clean) > 1e-2, np.float32("nan"), clean)
    assert np.isfinite(expected).any()
    write_data_set(case, changed(np.nan), [expected], F32_TOLERANCE)


CORNER_AND_CENTRE = np.s_[0, 0, [0, 2], [0, 2]]
spoilt = partial(node, expect=partial(with_nan, "x0", CORNER_AND_CENTRE))
IMAGE = reals(1, 2, 5, 5)
# Far outside, on the elements, and between them.
GRID = np.stack(np.meshgrid(*[np.float32([-3, -1, -0.75, -0.5, 0, 0.25, 1, 3])] * 2), -1)[None]
CASES = {
    **{
        f"ConvTranspose {kernel} {more}": spoilt("ConvTranspose", IMAGE, reals(2, 5, *kernel, low=0.1), **more)
        for kernel, more in (
            ((3, 3), {"strides": [2, 2]}),
            ((1, 5), {"strides": [3, 3], "pads": [0, 1, 0, 1]}),
            ((2, 3), {"strides": [2, 2], "dilations": [3, 2]}),
        )
    },
    **{
        f"GridSample {mode} {padding}": spoilt(
            "GridSample", IMAGE, GRID, mode=mode, padding_mode=padding, align_corners=1
        )
        for mode, padding in (("linear", "zeros"), ("nearest", "zeros"), ("cubic", "zeros"), ("linear", "border"))
    },
    **{
        f"Resize {mode} to {size}": spoilt(
            "Resize",
            IMAGE,
            None,
            None,
            Fixed(np.int64([1, 2, size, size])),
            mode=mode,
            antialias=int(size < 5),
            coordinate_transformation_mode="align_corners",
        )
        for mode, size in (("linear", 9), ("cubic", 9), ("linear", 3))
    },
    "RoiAlign": spoilt(
        "RoiAlign",
        IMAGE,
        np.float32([[-9, -9, -4, -4], [1, 1, 4, 4]]),
        np.int64([0, 0]),
        output_height=3,
        output_width=3,
        sampling_ratio=1,
    ),
    "DeformConv": spoilt(
        "DeformConv", IMAGE, reals(1, 2, 2, 2, low=0.1), np.round(reals(1, 8, 4, 4) * 6) / 2, opset=22
    ),
    "AveragePool": spoilt("AveragePool", IMAGE, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
    "Attention beyond the filled cache": node(
        "Attention",
        reals(1, 2, 3, 8),
        *reals(2, 1, 2, 6, 8),
        None,
        None,
        None,
        np.int64([4]),
        opset=24,
        expect=partial(with_nan, "x2", np.s_[:, :, 4:]),
    ),
}


def test_nan_reaches_only_what_depends_on_it(weft, tmp_path):
    assert_cases_pass(weft, CASES, tmp_path)
