"""Attributes whose meaning changed between TVM's releases, restated in today's terms."""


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
