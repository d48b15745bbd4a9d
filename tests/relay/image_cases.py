"""The operators on images and on quantized values, against plain loops."""

import itertools
import math

import numpy as np

from tests.relay.batching import Case, f32, floats, i32, integers

IMAGE = floats(1, 4, 5, 6)
NHWC = IMAGE.transpose(0, 2, 3, 1)


def correlate(data, weight, strides=1, pads=0, dilation=1, groups=1):
    """NC... data with an OI... weight. `pads` is as numpy takes it, for the spatial axes."""
    count = data.ndim - 2
    data = np.pad(data, [(0, 0), (0, 0), *np.broadcast_to(pads, (count, 2))])
    extent = (np.array(weight.shape[2:]) - 1) * dilation + 1
    windows = np.lib.stride_tricks.sliding_window_view(data, extent, range(2, data.ndim))
    steps = [*np.broadcast_to(strides, count), *np.broadcast_to(dilation, count)]
    windows = windows[(..., *(slice(None, None, step) for step in steps))]
    inner = [1, *range(data.ndim, windows.ndim)]
    parts = [
        np.tensordot(part, kernel, (inner, range(1, weight.ndim)))
        for part, kernel in zip(np.split(windows, groups, 1), np.split(weight, groups), strict=True)
    ]
    return np.moveaxis(np.concatenate(parts, -1), -1, 1)


def spread(data, weight, stride, crop, extra=0, groups=1):
    """A transposed convolution, with an IO... weight: each input cell stamps the kernel."""
    kernel, outputs = weight.shape[2:], weight.shape[1]
    sizes = [(n - 1) * stride + k + extra for n, k in zip(data.shape[2:], kernel, strict=True)]
    result = np.zeros((outputs * groups, *sizes), data.dtype)
    for channel, *cell in np.ndindex(data.shape[1:]):
        first = channel // (len(weight) // groups) * outputs
        window = [slice(i * stride, i * stride + k) for i, k in zip(cell, kernel, strict=True)]
        result[(slice(first, first + outputs), *window)] += (
            data[(0, channel, *cell)] * weight[channel]
        )
    return result[(None, slice(None), *(slice(crop, n - crop) for n in sizes))]


def convolutions():
    weight, depthwise = floats(6, 4, 3, 2), floats(4, 2, 3, 3)
    want = correlate(IMAGE, weight, (2, 1), [(1, 2), (0, 3)], (1, 2))
    attributes = (
        "strides=[2, 1], padding=[1, 0, 2, 3], dilation=[1, 2], channels=6, kernel_size=[3, 2]"
    )
    yield Case(f"nn.conv2d($0, $1, {attributes})", [IMAGE, weight], want)
    layouts = 'data_layout="NHWC", kernel_layout="HWIO", out_layout="NCHW"'
    yield Case(
        f"nn.conv2d($0, $1, {attributes}, {layouts})", [NHWC, weight.transpose(2, 3, 1, 0)], want
    )
    yield Case(
        "nn.conv2d($0, $1, groups=2, padding=[1, 0])",
        [IMAGE, weight[:, :2]],
        correlate(IMAGE, weight[:, :2], pads=[(1, 1), (0, 0)], groups=2),
    )
    want = correlate(IMAGE, depthwise.reshape(8, 1, 3, 3), pads=1, groups=4)
    yield Case("nn.conv2d($0, $1, groups=4, channels=8, padding=[1])", [IMAGE, depthwise], want)
    layouts = 'data_layout="NHWC", kernel_layout="HWOI"'
    yield Case(
        f"nn.conv2d($0, $1, groups=4, padding=[1], {layouts})",
        [NHWC, depthwise.transpose(2, 3, 0, 1)],
        want.transpose(0, 2, 3, 1),
    )
    line, volume, cubes = floats(2, 4, 7), floats(1, 2, 3, 4, 3), floats(2, 2, 2, 2, 2)
    yield Case(
        "nn.conv1d($0, $1, strides=[2], padding=[0, 2])",
        [line, weight[..., 0]],
        correlate(line, weight[..., 0], 2, (0, 2)),
    )
    want = correlate(volume, cubes, pads=[(1, 0), (0, 2), (0, 1)])
    yield Case("nn.conv3d($0, $1, padding=[1, 0, 0, 0, 2, 1])", [volume, cubes], want)
    layouts = 'data_layout="NDHWC", kernel_layout="DHWIO"'
    yield Case(
        f"nn.conv3d($0, $1, {layouts})",
        [np.moveaxis(volume, 1, -1), cubes.transpose(2, 3, 4, 1, 0)],
        np.moveaxis(correlate(volume, cubes), 1, -1),
    )
    attributes = "strides=[2, 2], padding=[1, 1], output_padding=[1, 1]"
    yield Case(
        f"nn.conv2d_transpose($0, $1, {attributes}, groups=2, channels=4)",
        [IMAGE, depthwise],
        spread(IMAGE, depthwise, 2, 1, 1, 2),
    )
    layouts = 'data_layout="NHWC", kernel_layout="HWOI"'
    yield Case(
        f"nn.conv2d_transpose($0, $1, {layouts})",
        [NHWC, depthwise.transpose(2, 3, 1, 0)],
        spread(IMAGE, depthwise, 1, 0).transpose(0, 2, 3, 1),
    )
    yield Case(
        "nn.conv1d_transpose($0, $1, strides=[3])",
        [line[:1], depthwise[..., 0]],
        spread(line[:1], depthwise[..., 0], 3, 0),
    )
    yield Case(
        "nn.conv3d_transpose($0, $1, strides=[2, 2, 2])",
        [volume, cubes],
        spread(volume, cubes, 2, 0),
    )


def pooled(data, combine, *spans):
    """Combine each cell's window, given for each spatial axis as a list of slices."""
    cells = [
        combine(data[(..., *cuts)], tuple(range(2, data.ndim)))
        for cuts in itertools.product(*spans)
    ]
    return np.stack(cells, -1).reshape(*data.shape[:2], *map(len, spans))


def cuts(*pairs):
    return [slice(*pair) for pair in pairs]


def pools():
    rows, columns = cuts((0, 2), (1, 4), (3, 5)), cuts((0, 2), (1, 4), (3, 6), (5, 6))
    window = "pool_size=[3, 3], strides=[2, 2], padding=[1, 1]"
    yield Case(
        f"nn.max_pool2d($0 - 9f, {window}, ceil_mode=True)",
        [IMAGE],
        pooled(IMAGE - 9, np.max, rows, columns),
    )
    yield Case(
        f"nn.avg_pool2d($0, {window}, ceil_mode=True)",
        [IMAGE],
        pooled(IMAGE, np.mean, rows, columns),
    )
    want = pooled(IMAGE, np.sum, rows, columns) / f32([9, 9, 9, 6])
    yield Case(
        f'nn.avg_pool2d($0, {window}, ceil_mode=1, count_include_pad=1, layout="NHWC")',
        [NHWC],
        want.transpose(0, 2, 3, 1),
    )
    want = pooled(IMAGE, np.max, cuts((0, 4, 3), (1, 5, 3)), cuts((0, 6)))
    yield Case("nn.max_pool2d($0, pool_size=[2, 6], dilation=[3, 1])", [IMAGE], want)
    whole = i32([[[[-1, -2], [-2, -2]]]])
    yield Case(
        "(nn.avg_pool2d($0, pool_size=[2, 2]), nn.max_pool2d($0, pool_size=[2, 2]))",
        [whole],
        [i32([[[[-1]]]])] * 2,
    )
    line, volume = floats(1, 2, 5), floats(1, 2, 2, 4, 2)
    halves = cuts((0, 2), (2, 4))
    for kind, combine in (("max", np.max), ("avg", np.mean)):
        yield Case(
            f"nn.{kind}_pool1d($0, pool_size=[2], strides=[2])",
            [line],
            pooled(line, combine, halves),
        )
        want = pooled(volume, combine, halves[:1], halves, halves[:1])
        yield Case(f"nn.{kind}_pool3d($0, pool_size=[2, 2, 2], strides=[2, 2, 2])", [volume], want)
        yield Case(f"nn.adaptive_{kind}_pool3d($0, output_size=[1, 2, 1])", [volume], want)
        yield Case(
            f"nn.adaptive_{kind}_pool1d($0, output_size=[2])",
            [line],
            pooled(line, combine, cuts((0, 3), (2, 5))),
        )
        want = pooled(IMAGE, combine, rows, cuts((0, 2), (2, 4), (4, 6)))
        yield Case(f"nn.adaptive_{kind}_pool2d($0, output_size=[3])", [IMAGE], want)
        yield Case(
            f'nn.global_{kind}_pool2d($0, layout="NHWC")',
            [NHWC],
            combine(NHWC, (1, 2), keepdims=True),
        )
    yield Case("nn.adaptive_avg_pool2d($0)", [IMAGE], IMAGE)


def interpolated(data, *positions):
    for axis, places in enumerate(positions, 2):
        cells = np.arange(data.shape[axis])
        data = np.apply_along_axis(
            lambda row, x=places, xs=cells: np.interp(x, xs, row), axis, data
        )
    return f32(data)


def resizing():
    half = [(np.arange(new) + 0.5) * old / new - 0.5 for old, new in ((5, 8), (6, 4))]
    yield Case(
        "image.resize2d($0, size=[8, 4], roi=[0f, 0f, 0f, 0f])", [IMAGE], interpolated(IMAGE, *half)
    )
    size = 'stack((8, 4)), zeros(shape=[4], dtype="float32")'
    yield Case(
        f"dyn.image.resize2d($0, {size}, size=[], roi=[])", [IMAGE], interpolated(IMAGE, *half)
    )
    corners = interpolated(IMAGE, np.linspace(0, 4, 10), np.linspace(0, 5, 9))
    yield Case(
        'image.resize2d($0, size=[10, 9], layout="NHWC", '
        'coordinate_transformation_mode="align_corners")',
        [NHWC],
        corners.transpose(0, 2, 3, 1),
    )
    yield Case(
        'nn.upsampling($0, scale_h=2f, scale_w=1.5f, method="bilinear", align_corners=True)',
        [IMAGE],
        corners,
    )
    yield Case("nn.upsampling($0, scale_h=2f, scale_w=0.5f)", [IMAGE], IMAGE.repeat(2, 2)[..., ::2])
    line = f32([[[0, 10, 20, 40]]])
    for mapping, rounding, want in [
        ("half_pixel", "round", [10, 40]),
        ("half_pixel", "round_prefer_floor", [0, 20]),
        ("pytorch_half_pixel", "round_prefer_ceil", [10, 40]),
        ("half_pixel", "ceil", [10, 40]),
        ("tf_half_pixel_for_nn", "floor", [10, 40]),
        ("asymmetric", "", [0, 20]),
    ]:
        how = f'coordinate_transformation_mode="{mapping}", rounding_method="{rounding}"'
        how += ', out_dtype="int32"'
        yield Case(
            f'image.resize1d($0, size=[2], method="nearest_neighbor", {how})', [line], i32([[want]])
        )
    # Halfway between cells, the cubic weights are (-1, 9, 9, -1) / 16, or (-3, 19, 19, -3) / 32.
    yield Case('image.resize1d($0, size=[2], method="cubic")', [line], f32([[[70 / 16, 490 / 16]]]))
    yield Case(
        'image.resize1d($0, size=[2], method="cubic", cubic_alpha=-0.75f, cubic_exclude=1)',
        [line],
        f32([[[130 / 35, 1110 / 35]]]),
    )
    crop = 'roi=[0.5f, 1.5f], coordinate_transformation_mode="tf_crop_and_resize"'
    crop += ", extrapolation_value=7f"
    yield Case(f"image.resize1d($0, size=[3], {crop})", [line], f32([[[15, 40, 7]]]))
    volume = floats(1, 1, 2, 2, 2)
    yield Case("image.resize3d($0, size=[1, 1, 2])", [volume], volume.mean((2, 3), keepdims=True))
    yield Case(
        "nn.upsampling3d($0, scale_d=2f, scale_h=1f, scale_w=3f, "
        'coordinate_transformation_mode="asymmetric")',
        [volume],
        volume.repeat(2, 2).repeat(3, 4),
    )
    deep = np.arange(8, dtype="float32").reshape(1, 8, 1, 1)
    mixed = f32([[[[0, 2], [4, 6]], [[1, 3], [5, 7]]]])
    yield Case(
        '(nn.depth_to_space($0, block_size=2), nn.depth_to_space($0, block_size=2, mode="CRD"))',
        [deep],
        (mixed, deep.reshape(1, 2, 2, 2)),
    )
    yield Case("nn.space_to_depth($0, block_size=2)", [mixed], deep)
    yield Case(
        "vision.yolo_reorg($0, stride=2)",
        [f32(range(16)).reshape(1, 4, 2, 2)],
        f32([0, 2, 8, 10, 1, 3, 9, 11, 4, 6, 12, 14, 5, 7, 13, 15]).reshape(1, 16, 1, 1),
    )
    padded = np.pad(NHWC, [(0, 0), (1, 0), (0, 0), (0, 0)])
    blocks = np.concatenate([padded[:, i::2, j::3] for i in range(2) for j in range(3)])
    yield Case(
        "nn.space_to_batch_nd($0, block_shape=[2, 3], paddings=[[1, 0], [0, 0]])", [NHWC], blocks
    )
    yield Case(
        "nn.batch_to_space_nd($0, block_shape=[2, 3], crops=[[1, 0], [0, 0]])", [blocks], NHWC
    )


def detection():
    root = math.sqrt(2)
    anchors = [
        [x - w, 0.5 - h, x + w, 0.5 + h]
        for x in (0.25, 0.75)
        for w, h in ((0.2, 0.4), (0.2 * root, 0.4 / root))
    ]
    yield Case(
        "vision.multibox_prior($0, sizes=[0.8f], ratios=[1f, 2f], clip=True)",
        [floats(1, 1, 1, 2)],
        f32([anchors]).clip(0, 1),
    )
    blank = [-1] * 6
    scores, moves = (
        f32([[[0.9, 0.1], [0.05, 0.2], [0.05, 0.7]]]),
        f32([[0, 0, 0, 0, 1, 0, 0, 5 * math.log(2)]]),
    )
    want = (f32([[[1, 0.7, 0.44, 0.3, 0.84, 0.7], blank]]), i32([1]))
    yield Case(
        "vision.multibox_transform_loc($0, $1, $2, threshold=0.1f)",
        [scores, moves, f32([[[0, 0, 1, 1], [0.4, 0.4, 0.8, 0.6]]])],
        want,
    )
    rows = [
        [0, 0.6, 0, 0, 2, 2],
        [0, 0.9, 0, 0, 2, 2.2],
        [1, 0.7, 0, 0, 2, 2],
        [0, 0.8, 5, 5, 6, 6],
        [0, 0.2, 8, 8, 9, 9],
    ]
    boxes, places = f32([rows]), i32([[10, 11, 12, 13, 14]])
    want = (i32([3]), f32([[*rows[1:4], blank, blank]]), i32([[1, 2, 3, -1, -1]]))
    yield Case("vision.get_valid_counts($0, 0.65f, score_threshold=None)", [boxes], want)
    operands, call = [boxes, i32([5]), places], "vision.non_max_suppression($0, $1, $2"
    yield Case(
        f"{call}, -1, 0.5f, return_indices=False)",
        operands,
        f32([[rows[1], rows[3], rows[2], blank, rows[4]]]),
    )
    yield Case(f"{call}, 2, 0.5f)", operands, (i32([[11, 13, -1, -1, -1]]), i32([[2]])))
    yield Case(
        f"{call}, -1, 0.5f, force_suppress=1, top_k=4, return_indices=0, invalid_to_bottom=1)",
        operands,
        f32([[rows[1], rows[3], blank, blank, blank]]),
    )


def quantized():
    real, scales = f32([[-300, -1.25, 0.25], [0.75, 1, 300]]), f32([0.5, 0.25])
    yield Case(
        'qnn.quantize($0, 0.5f, 3, out_dtype="uint8")',
        [real],
        np.array([[0, 0, 4], [5, 5, 255]], "uint8"),
    )
    small = np.array([[-128, -2, 2], [5, 6, 127]], "int8")
    yield Case(
        'qnn.quantize($0, $1, $2, out_dtype="int8", axis=0)', [real, scales, i32([1, 2])], small
    )
    yield Case(
        "qnn.dequantize($0, $1, 2, axis=0)", [small, scales], f32(i32(small) - 2) * scales[:, None]
    )
    sums = i32([-1000, -3, -1, 1, 3, 1000])
    for how, want in [
        ("", [-128, 0, 1, 2, 3, 127]),
        (', rounding="TONEAREST"', [-128, -1, 0, 2, 3, 127]),
        (', compute_dtype="float32"', [-128, 0, 1, 2, 3, 127]),
    ]:
        yield Case(
            f'qnn.requantize($0, 0.25f, 0, 0.5f, 1, out_dtype="int8"{how})',
            [sums],
            np.array(want, "int8"),
        )
    wide, odd = integers(2, 9, low=-9999, high=9999), f32([0.0123, 0.77])
    want = np.floor((wide - 5) * (np.float64(odd) / np.float64(f32(0.31)))[:, None] + 0.5) - 4
    yield Case(
        'qnn.requantize($0, $1, 5, 0.31f, -4, axis=0, out_dtype="int32")', [wide, odd], i32(want)
    )
    data, weight = (
        integers(1, 4, 5, 6, low=0, high=256, dtype="uint8"),
        integers(4, 4, 3, 3, low=-128, high=128, dtype="int8"),
    )
    points = i32([1, -2, 3, 0])
    centred, shifted = i32(data) - 128, i32(weight) - points[:, None, None, None]
    yield Case(
        'qnn.conv2d($0, $1, 128, $2, 1f, 1f, padding=[1, 1], out_dtype="int32")',
        [data, weight, points],
        correlate(centred, shifted, pads=1),
    )
    layouts = 'data_layout="NHWC", kernel_layout="HWOI", groups=4, out_dtype="int32"'
    operands = [data.transpose(0, 2, 3, 1), weight[:, :1].transpose(2, 3, 0, 1), points]
    yield Case(
        f"qnn.conv2d($0, $1, 128, $2, 1f, 1f, {layouts})",
        operands,
        correlate(centred, shifted[:, :1], groups=4).transpose(0, 2, 3, 1),
    )
    yield Case(
        'qnn.conv2d($0, $0, 0, 0, 1f, 1f, out_dtype="int32")',
        [weight],
        correlate(i32(weight), i32(weight)),
    )
    yield Case(
        'qnn.conv2d_transpose($0, $1, 128, 1, 1f, 1f, strides=[2, 2], out_dtype="int32")',
        [data, weight],
        spread(centred, i32(weight) - 1, 2, 0),
    )
    yield Case(
        'qnn.dense($0, $0, 3, $1, 1f, 1f, units=2, out_dtype="int32")',
        [small, points[:2]],
        (i32(small) - 3) @ (i32(small) - points[:2, None]).T,
    )
    yield Case(
        'qnn.batch_matmul($0, $0, 1, 2, 1f, 1f, transpose_b=True, out_dtype="int32")',
        [weight[0]],
        (i32(weight[0]) - 1) @ (i32(weight[0]) - 2).mT,
    )
    a, b = np.array([-128, -5, 7, 100], "int8"), np.array([-100, 4, 2, 100], "int8")
    left, right = (i32(a) - 1) * 1.0, (i32(b) + 2) * 0.5

    def stored(value):
        return np.clip(np.floor(value / 0.5 + 0.5) + 3, -128, 127).astype("int8")

    for name, want in (("add", left + right), ("subtract", left - right), ("mul", left * right)):
        yield Case(f"qnn.{name}($0, $1, 1f, 1, 0.5f, -2, 0.5f, 3)", [a, b], stored(want))
    yield Case(
        "qnn.concatenate(($0, $1), (1f, 0.5f), (1, -2), 0.5f, 3)",
        [a, b],
        stored(np.concatenate([left, right])),
    )
    x = np.array([1, 9, 31], "uint8")
    for name, function in {
        **{name: getattr(np, name) for name in ("tanh", "exp", "log", "sqrt", "abs")},
        "sigmoid": lambda v: 1 / (1 + np.exp(-v)),
        "rsqrt": lambda v: v**-0.5,
        "erf": np.vectorize(math.erf),
        "hardswish": lambda v: v * (v + 3) / 6,
    }.items():
        want = np.clip(np.rint(function(x * 0.07) / 0.03) + 100, 0, 255).astype("uint8")
        yield Case(f"qnn.{name}($0, 0.07f, 0, 0.03f, 100)", [x], want)


FAMILIES = [convolutions, pools, resizing, detection, quantized]
