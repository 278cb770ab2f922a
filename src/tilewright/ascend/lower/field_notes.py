"""What the fields of a generated kernel's tiling data mean, for those who read its C++."""

from tilewright.ascend.lower.rectangle_tiling import Tile
from tilewright.ascend.program.builder import current
from tilewright.ascend.program.shared import note_on

_NOTES = {
    **{name: note_on(Tile, name) for name in Tile._fields},
    "totalDataNum": "elements in all",
    "smallCoreDataNum": "elements of a small core",
    "bigCoreDataNum": "elements of a big core, which takes one GM request more",
    "tailBlockNum": "big cores; they come first",
    "tileLength": "elements in a tile's buffer",
    "tileColumns": "columns of a full tile",
    "tileRows": "rows of a full tile",
    "groupPitch": "from row to row of a group's totals in UB",
    "groupLength": "elements in a buffer for a group's totals",
    "groupNum": "groups: the tiles of one are reduced to the same totals",
    "rowNum": "rows of the matrix that the tensors are seen as",
    "columnNum": "its columns",
    "reducesColumns": "whether those are reduced",
    "extents": "the sizes of the merged axes, innermost first; a tensor has at most 8",
    "isReduced": "for each extent",
    "extentNum": "extents in use",
    "tileNums": "tiles along each extent",
    "broadcasts": "whether the tensors differ in shape, and so are cut into rectangles",
    "gathers": "whether cores merge totals by reading all of them, and not by atomics",
    "slotLength": "elements of the workspace for each total",
    "variant": "which ProcessFor function serves the attributes",
    "plan": "which sequence of stages suits the shapes",
    "coreNum": "cores that have a share in the stage",
    "tensorNum": "tensors in each list",
    "tensorDataNums": "elements of each tensor",
    "windows": "for each operand of each task: see WINDOW_OFFSET and the constants after it",
    "firstWindow": "where the task's entries start in that table",
    "windowNum": "the task's operands",
    "rowsFirst": "whether tiles follow each other down the rows, to share their tables",
    "tableUses": "tiles in a row that gather from the same tables",
    "gatherBytes": "of UB for offsets and tables",
    "tableStart": "bytes of those before the tables",
    "axisExtent": "the extent along which a scan, a sort or a scatter goes",
    "axisLength": "its length",
    "lineExtent": "the extent whose lines a tile has side by side",
    "lineNum": "its length",
    "resultLength": "elements in a line of a sort's results, or of a scatter's target",
    "updateRows": "rows of a short scatter's updates that are loaded together",
    "partNum": "parts into which each line is cut",
    "partLength": "elements of such a part",
    "slotStart": "bytes of the workspace that the temporaries take",
    "tempStart": "bytes of the workspace before the temporaries",
    "tempOffsets": "bytes from there to each temporary",
}
_STRIDES = "elements from one index to the next along each extent; 0 where it is broadcast"


def explain_fields() -> None:
    """At the end of Tiling."""
    for name, field in current().fields.items():
        own = name.removesuffix("Of")
        field.note = field.note or (_STRIDES if own.endswith("Strides") else _NOTES.get(own, ""))
