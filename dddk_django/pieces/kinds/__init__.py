"""The built-in kinds. Their class names, docstrings and fields are sent to the model."""

from dddk_django.pieces.base import Piece
from dddk_django.pieces.kinds import choices, content, data, feedback, inputs, layout

_PIECE_CLASSES: list[type[Piece]] = [
    *(layout.Card, layout.Group, layout.Stack, layout.Grid, layout.Split, layout.Tabs),
    *(layout.Divider, content.Heading, content.Text, content.Markdown, content.Code),
    *(content.Image, content.Tag, content.Link, content.MediaCard),
    *(data.Listing, data.Table, data.Metric, data.Timeline),
    *(choices.OptionGroup, choices.ChoiceList, choices.Button),
    *(inputs.TextField, inputs.TextArea, inputs.NumberField, inputs.Checkbox, inputs.Switch),
    *(inputs.Picker, inputs.DatePicker, inputs.Slider),
    *(feedback.Spinner, feedback.ProgressBar, feedback.EmptyState, feedback.ErrorState),
]
BUILT_IN_KINDS = frozendict({piece.__name__: piece for piece in _PIECE_CLASSES})
DEFAULT_KINDS = (
    *("Card", "Group", "Heading", "Text", "Divider"),
    *("MediaCard", "OptionGroup", "ChoiceList"),
)
