"""Random forms of the operations that have many, each as a program and its arguments."""

import numpy as np

TYPES = {"float32": "f32", "int32": "i32", "uint8": "ui8", "int64": "i64", "uint32": "ui32"}


def type_of(shape, dtype="float32"):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{TYPES[np.dtype(dtype).name]}>"


def program(operation, arrays, shape, regions="", attributes=""):
    """One operation of all the arguments. Its result has the first one's element type."""
    types = [type_of(array.shape, array.dtype) for array in arrays]
    names = [f"%a{i}" for i in range(len(arrays))]
    result = type_of(shape, arrays[0].dtype)
    parameters = ", ".join(map("{}: {}".format, names, types))
    text = f"""func.func @main({parameters}) -> {result} {{
      %r = "stablehlo.{operation}"({", ".join(names)}) {regions and f"({regions})"} {{{attributes}}}
          : ({", ".join(types)}) -> {result}
      return %r : {result}
    }}"""
    return (text, *arrays)


def region(dtype, operation):
    scalar = type_of([], dtype)
    head = f"{{ ^bb0(%x: {scalar}, %y: {scalar}):"
    if operation == "replace":
        return f"{head} stablehlo.return %y : {scalar} }}"
    if operation in ("GE", "LT"):
        test = f"stablehlo.compare {operation}, %x, %y : ({scalar}, {scalar}) -> tensor<i1>"
        return f"{head} %z = {test}\n stablehlo.return %z : tensor<i1> }}"
    return (
        f"{head} %z = stablehlo.{operation} %x, %y : {scalar}\n stablehlo.return %z : {scalar} }}"
    )


def array(name, values):
    return f"{name} = array<i64{': ' * bool(len(values))}{', '.join(map(str, values))}>"


def edges(padding):
    return f"padding = dense<{padding or ''}> : tensor<{len(padding)}x2xi64>"


def values(random, shape, dtype="float32"):
    """Small whole numbers, so that sums are exact and ties are many."""
    return np.reshape([random.randint(-4, 4) for _ in range(int(np.prod(shape)))], shape).astype(
        dtype
    )


def some(random, low, high, count):
    return [random.randint(low, high) for _ in range(count)]


def _indexing(random):
    """What a gather and a scatter share, in the order of their dimension numbers."""
    shape = some(random, 1, 4, random.randint(1, 4))
    roles = random.choices(["window", "collapsed", "batching"], [3, 3, 1], k=len(shape))
    roles[random.randrange(len(shape))] = random.choice(["window", "collapsed"])
    window, collapsed, batching = (
        [axis for axis, role in enumerate(roles) if role == wanted]
        for wanted in ("window", "collapsed", "batching")
    )
    indexed = random.sample(window + collapsed, random.randint(1, len(window + collapsed)))
    sizes = [
        random.choice([size, random.randint(1, size)]) if axis in window else 1
        for axis, size in enumerate(shape)
    ]
    batch = [*((shape[axis], axis) for axis in batching)]
    batch += [(size, None) for size in some(random, 1, 3, random.randint(0, 2))]
    random.shuffle(batch)
    vector = random.randint(0, len(batch))
    index_shape = [size for size, _ in batch]
    at = [i + (i >= vector) for axis in batching for i, (_, of) in enumerate(batch) if of == axis]
    columns = [
        np.reshape(
            [
                random.choice([-1, last + 1, 99])
                if random.random() < 0.15
                else random.randint(0, last)
                for _ in range(int(np.prod(index_shape)))
            ],
            index_shape,
        )
        for last in (shape[axis] - sizes[axis] for axis in indexed)
    ]
    is_implicit = len(indexed) == 1 and vector == len(batch) and random.random() < 0.5
    indices = np.asarray(columns[0] if is_implicit else np.stack(columns, vector))
    offsets = sorted(random.sample(range(len(batch) + len(window)), len(window)))
    pieces = list(index_shape)
    for offset, axis in zip(offsets, window, strict=True):
        pieces.insert(offset, sizes[axis])
    indices = indices.astype(random.choice(["int32", "int32", "int64", "uint8"]))
    return shape, sizes, indices, pieces, (offsets, collapsed, batching, at, indexed, vector)


def gather(random):
    shape, sizes, indices, pieces, numbers = _indexing(random)
    form = (
        "dimension_numbers = #stablehlo.gather<offset_dims = {}, collapsed_slice_dims = {}, "
        "operand_batching_dims = {}, start_indices_batching_dims = {}, start_index_map = {}, "
        "index_vector_dim = {}>, "
    ).format(*numbers)
    arrays = [values(random, shape), indices]
    return program("gather", arrays, pieces, attributes=form + array("slice_sizes", sizes))


def scatter(random):
    shape, _, indices, pieces, numbers = _indexing(random)
    form = (
        "scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = {}, "
        "inserted_window_dims = {}, input_batching_dims = {}, scatter_indices_batching_dims = {}, "
        "scatter_dims_to_operand_dims = {}, index_vector_dim = {}>"
    ).format(*numbers)
    dtype = random.choice(["float32", "int32", "uint8"])
    combiner = random.choice(["replace", "add", "multiply", "minimum", "maximum", "subtract"])
    arrays = [values(random, shape, dtype), indices, values(random, pieces, dtype)]
    return program("scatter", arrays, shape, region(dtype, combiner), form)


def _sliding(random, rank, most_dilation=2, least_padding=-1):
    """A window that fits at least once, with the sizes that it reads and gives."""
    while True:
        shape, sizes, strides = (some(random, 1, most, rank) for most in (7, 3, 3))
        base, dilations = (some(random, 1, random.randint(1, most_dilation), rank) for _ in "12")
        padding = [some(random, *random.choice([(0, 0), (least_padding, 2)]), 2) for _ in shape]
        given = [
            ((n - 1) * b + sum(pad) - (size - 1) * d) // stride + 1
            for n, b, pad, size, d, stride in zip(
                shape, base, padding, sizes, dilations, strides, strict=True
            )
        ]
        if all(size > 0 for size in given):
            return shape, sizes, strides, base, dilations, padding, given


def reduce_window(random):
    shape, *window, padding, given = _sliding(random, random.randint(1, 4))
    names = ("window_dimensions", "window_strides", "base_dilations", "window_dilations")
    dtype = random.choice(["float32", "float32", "int32", "uint8"])
    body = region(dtype, random.choice(["add", "maximum", "minimum"]))
    arrays = [values(random, shape, dtype), values(random, [], dtype)]
    form = ", ".join([*map(array, names, window), edges(padding)])
    return program("reduce_window", arrays, given, body, form)


def select_and_scatter(random):
    while True:  # where a window of nothing but padding scatters to is not defined
        shape, sizes, strides, _, _, padding, given = _sliding(random, random.randint(1, 4), 1, 0)
        if all(max(pad) < size for pad, size in zip(padding, sizes, strict=True)):
            break
    regions = f"{region('float32', random.choice(['GE', 'LT']))}, {region('float32', 'add')}"
    form = [array("window_dimensions", sizes), array("window_strides", strides), edges(padding)]
    arrays = [values(random, each) for each in (shape, given, [])]
    return program("select_and_scatter", arrays, shape, regions, ", ".join(form))


def pad(random):
    while True:
        shape = some(random, 0, 4, random.randint(1, 3))
        low, high, inner = (some(random, least, 3, len(shape)) for least in (-4, -4, 0))
        spread = [n + max(n - 1, 0) * gap for n, gap in zip(shape, inner, strict=True)]
        given = np.sum([low, high, spread], 0).tolist()
        if min(given) > 0:
            break
    names = ("edge_padding_low", "edge_padding_high", "interior_padding")
    form = ", ".join(map(array, names, (low, high, inner)))
    return program("pad", [values(random, shape), values(random, [])], given, attributes=form)


def convolution(random):
    rank = random.choice([0, 1, 1, 2, 2, 2, 3])
    shape, sizes, strides, base, dilations, padding, given = _sliding(random, rank)
    groups, batch_groups = random.choice([(1, 1), (2, 1), (3, 1), (1, 2), (1, 3)])
    batch, inputs, outputs = some(random, 1, 2, 3)
    outputs *= groups * batch_groups
    layouts, shapes = [], []
    for named in (
        {"b": batch * batch_groups, **dict(enumerate(shape)), "f": inputs * groups},
        {**dict(enumerate(sizes)), "i": inputs, "o": outputs},
        {"b": batch, **dict(enumerate(given)), "f": outputs},
    ):
        order = random.choice([list(named), random.sample(list(named), len(named))])
        layouts.append(", ".join(map(str, order)))
        shapes.append([named[name] for name in order])
    form = [
        "dimension_numbers = #stablehlo.conv<[{}]x[{}]->[{}]>".format(*layouts),
        f"feature_group_count = {groups}, batch_group_count = {batch_groups}",
        *map(array, ("window_strides", "lhs_dilation", "rhs_dilation"), (strides, base, dilations)),
        edges(padding),
    ]
    if rank and random.random() < 0.3:
        flags = ", ".join(random.choices(["true", "false"], k=rank))
        form.append(f"window_reversal = array<i1: {flags}>")
    arrays = [values(random, each) for each in shapes[:2]]
    return program("convolution", arrays, shapes[2], attributes=", ".join(form))
