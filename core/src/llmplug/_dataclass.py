"""`dataclasses.dataclass`, but `__repr__`, `__eq__` and `__hash__` are made at their first use.

Each of a dataclass's methods is compiled from text when the class is defined. These three would be
a sixth of the time to import the core, and most programs call few of them.
"""

import dataclasses
from typing import TYPE_CHECKING, Any


class _MadeLater:
    """Stands in for one method of a class, and replaces itself with the standard one."""

    def __init__(self, cls: type, name: str) -> None:
        self._cls = cls
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        fields = [
            (each.name, Any, dataclasses.field(repr=each.repr, compare=each.compare))
            for each in dataclasses.fields(self._cls)
        ]
        twin = dataclasses.make_dataclass(self._cls.__name__, fields, init=False, unsafe_hash=True)
        method = vars(twin)[self._name]
        setattr(self._cls, self._name, method)
        return method.__get__(instance, owner)


def _dataclass(cls: Any = None, /, *, repr: bool = True, eq: bool = True, **settings: bool) -> Any:
    if cls is None:
        return lambda cls: _dataclass(cls, repr=repr, eq=eq, **settings)
    cls = dataclasses.dataclass(cls, repr=False, eq=False, **settings)
    cls.__dataclass_params__.repr, cls.__dataclass_params__.eq = repr, eq
    if repr:
        cls.__repr__ = _MadeLater(cls, "__repr__")
    if eq:
        cls.__eq__ = _MadeLater(cls, "__eq__")
        cls.__hash__ = _MadeLater(cls, "__hash__") if settings.get("frozen") else None
    return cls


if TYPE_CHECKING:
    from dataclasses import dataclass as dataclass
else:
    dataclass = _dataclass
