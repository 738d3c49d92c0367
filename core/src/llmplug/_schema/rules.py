"""Describes the subset of JSON Schema that a provider accepts."""

from dataclasses import dataclass
from typing import Literal


# The standard decorator, since every client compares these.
@dataclass(slots=True, frozen=True, kw_only=True)
class SchemaRules:
    """The subset of JSON Schema that a provider accepts. The defaults accept any schema.

    A dialect declares these rules, and the client rewrites each schema to follow them. A constraint
    that the provider doesn't accept is moved into the description, and reported as an adjustment.
    The answer is always validated against the caller's original schema. So are the arguments of a
    tool whose schema lost a constraint.
    """

    keywords: frozenset[str] | None = None
    """The keywords that are accepted, or None for all. If they aren't listed, `oneOf` is sent as
    `anyOf`, and `const` as `enum`."""

    formats: frozenset[str] | None = None
    """The values of `format` that are accepted, or None for all."""

    object_root: bool = False
    """Whether the root must be a plain object. Any other output schema is then wrapped in one, and
    the answer is unwrapped. A union at the root of a tool's schema is merged into one object."""

    closed_objects: bool = False
    """Whether each object needs `additionalProperties: false`, and each value a type. A dict is
    then sent as a list of keys and values, and rebuilt from the answer."""

    all_required: bool = False
    """Whether every property must be required. An optional one is then made nullable, and a null is
    removed from the answer. An enum of mixed types becomes one alternative for each type."""

    recursion: Literal["any", "optional", "none"] = "any"
    """Where a schema may refer to itself: anywhere, only through optional keys, or nowhere."""

    references: bool = True
    """Whether `$ref` is accepted. If not, each one is replaced by the schema that it refers to."""

    bare_arrays: bool = True
    """Whether an array may lack `items`. If not, it is given `items` that allow anything."""

    boolean_schemas: bool = True
    """Whether `true` and `false` are accepted as schemas, other than in `additionalProperties`."""

    contains: bool = True
    """Whether an array may have `contains`, `minContains` and `maxContains`."""

    typed_unions: bool = True
    """Whether `type` may appear next to `anyOf`. If not, it is moved into each alternative, along
    with its constraints."""

    parameter_names: str | None = None
    """A regular expression that the names of a tool's parameters must match, or None for any name.
    Other names are sent as ASCII letters, digits and underscores, and restored in each call."""

    ref_siblings: bool = True
    """Whether other keywords may appear next to `$ref`."""

    lookaround: bool = True
    """Whether a `pattern` may use lookahead, lookbehind and backreferences. If not, it must also be
    one that Python can compile. A tool's patterns must always compile."""

    max_min_items: int | None = None
    """The highest `minItems` that is accepted, or None for any."""


class Unfittable(Exception):
    """A schema holds something that can be neither sent nor put into words."""

    def __init__(self, what: str, advice: str) -> None:
        self.what = what
        self.advice = advice
