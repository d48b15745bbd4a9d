"""Attributes whose meaning changed between TVM's releases, restated in today's terms."""

from collections.abc import Mapping

TWO_READINGS = (
    "this nn.batch_matmul has no attributes, so b is not transposed; "
    "text from TVM 0.7 or earlier needs transpose_b=True added"
)


def reads_two_ways(operator: str, attrs: Mapping[str, object]) -> bool:
    """Whether a call, once modernised, could still have come from a release that meant another."""
    return operator == "nn.batch_matmul" and not attrs


def modernise(
    operator: str,
    attrs: dict[str, object],
    release: tuple[int, int] | None,
    is_record: bool = False,
) -> dict[str, object]:
    """`release` is the TVM that printed the text, where its header or metadata says so."""
    is_early = release is not None and release < (0, 8)
    # A record holds every field, so one that it lacks did not exist yet.
    if operator == "nn.batch_matmul" and (is_early or is_record):
        return {"transpose_b": True} | attrs
    layout = attrs.get("kernel_layout")
    if operator == "nn.conv2d_transpose" and is_early and isinstance(layout, str):
        return attrs | {"kernel_layout": layout.translate(str.maketrans("IO", "OI"))}
    return attrs
