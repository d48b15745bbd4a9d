"""The operators that end a single-shot detector: anchors, box decoding and suppression."""

from dataclasses import dataclass

from tensorkiln.relay.operators.registry import Floats, Size, operator
from tensorkiln.relay.operators.sizes import agree_all, require, require_integers, require_scalar
from tensorkiln.relay.types import TensorType, TupleType, Type


@dataclass(frozen=True)
class Suppression:
    force_suppress: bool = False
    top_k: int = -1
    coord_start: Size = 2
    score_index: Size = 1
    id_index: int = 0
    return_indices: bool = True
    invalid_to_bottom: bool = False


def _check_boxes(boxes: TensorType, *columns: int) -> None:
    require(boxes.rank == 3 and "float" in boxes.dtype, "the boxes must be floats of rank 3")
    width = boxes.shape[2]
    require(not isinstance(width, int) or max(columns) < width, "an index is past a box's end")


@operator("vision.multibox_prior")
def multibox_prior(
    x: TensorType,
    *,
    sizes: Floats = (1,),
    ratios: Floats = (1,),
    steps: Floats = (-1, -1),
    offsets: Floats = (0.5, 0.5),
    clip: bool = False,
) -> Type:
    require(x.rank == 4, "the data must have rank 4")
    require(sizes and ratios and min(ratios) > 0, "it needs sizes, and positive ratios")
    require(len(steps) == len(offsets) == 2, "steps and offsets need 2 entries")
    return TensorType([1, x.shape[2] * x.shape[3] * (len(sizes) + len(ratios) - 1), 4], x.dtype)


@operator("vision.multibox_transform_loc")
def multibox_transform_loc(
    scores: TensorType,
    offsets: TensorType,
    anchors: TensorType,
    *,
    clip: bool = True,
    threshold: float = 0.01,
    variances: Floats = (0.1, 0.1, 0.2, 0.2),
    keep_background: bool = False,
) -> Type:
    _check_boxes(scores, 0)
    batch, classes, count = scores.shape
    require(classes not in (0, 1), "there must be a class besides the background")
    require(len(variances) == 4, "variances needs 4 entries")
    agree_all([batch, count * 4], offsets.shape)
    agree_all([1, count, 4], anchors.shape)
    return TupleType([TensorType([batch, count, 6], scores.dtype), TensorType([batch], "int32")])


@operator("vision.get_valid_counts")
def get_valid_counts(
    boxes: TensorType,
    threshold: TensorType | None = None,
    *,
    score_threshold: float | None = None,
    id_index: int = 0,
    score_index: Size = 1,
) -> Type:
    _check_boxes(boxes, id_index, score_index)
    require_scalar(threshold or TensorType([]), "the threshold")
    counts, places = TensorType(boxes.shape[:1], "int32"), TensorType(boxes.shape[:2], "int32")
    return TupleType([counts, boxes, places])


@operator("vision.non_max_suppression")
def non_max_suppression(
    boxes: TensorType,
    counts: TensorType,
    places: TensorType,
    limit: TensorType,
    overlap: TensorType,
    *,
    how: Suppression,
) -> Type:
    _check_boxes(boxes, how.id_index, how.score_index, how.coord_start + 3)
    agree_all(boxes.shape[:1], counts.shape, "batch sizes")
    require_integers(counts, "the counts")
    require_scalar(limit, "the output limit")
    require_scalar(overlap, "the overlap threshold")
    if not how.return_indices:
        return boxes
    kept = TensorType(agree_all(boxes.shape[:2], places.shape), "int32")
    return TupleType([kept, TensorType([boxes.shape[0], 1], "int32")])
