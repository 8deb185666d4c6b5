"""What a verdict rests on. Every report is drawn from this."""

from dataclasses import dataclass, field
from typing import Any

MOST_LINES = 100
WITHHELD = "[withheld]"
LAYERS = ("data", "training", "quality", "behaviour", "serving")


@dataclass
class Listing:
    """A small table, already in words. `more` counts the lines that it leaves out."""

    kind: str
    headings: list[str]
    lines: list[list[str]]
    more: int = 0
    #: What a line is, in the plural.
    noun: str = "rows"
    #: The column whose values it lists, if the scenario need not have named it.
    column: str | None = None

    @classmethod
    def of(cls, kind: str, headings: list[str], lines: list[list[str]]) -> "Listing":
        return cls(kind, headings, lines[:MOST_LINES], len(lines[MOST_LINES:]))


@dataclass
class Quote:
    """Words of the evidence that give away values of a column which the scenario need not have named."""

    column: str
    text: str
    instead: str


@dataclass
class Series:
    role: str
    name: str
    values: list[float | None]


@dataclass
class Picture:
    """The few numbers that a picture is drawn from. docs/results.md says what each `kind` holds."""

    kind: str
    caption: str
    series: list[Series]
    places: list[float] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    axes: list[str] = field(default_factory=list)
    in_percent: bool = False
    #: A PNG in base64, and the column that it gives away if the scenario need not have named that.
    image: str | None = None
    column: str | None = None


@dataclass
class Evidence:
    holds: bool
    summary: str
    measured: dict[str, Any] = field(default_factory=dict)
    rows_counted: int | None = None
    rows_left_out: dict[str, int] = field(default_factory=dict)
    example: str | None = None
    notes: list[str] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    #: A DataFrame. It is written to a file of its own.
    failing_rows: Any = field(default=None, repr=False)
    layer: str | None = None
    #: The columns that the rule exercised, by kind of test.
    covers: dict[str, list[str]] = field(default_factory=dict)
    pictures: list[Picture] = field(default_factory=list)
    quotes: list[Quote] = field(default_factory=list)
    #: What it measured differs from run to run.
    is_timed: bool = False

    def __post_init__(self) -> None:
        self.holds = bool(self.holds)
        if self.layer not in (None, *LAYERS):
            raise ValueError(f"The layer {self.layer!r} is none of {', '.join(LAYERS)}.")
