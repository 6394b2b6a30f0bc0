"""A scenario's settings: flat names with units, defaults and valid ranges."""

import copy
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from desim.core.errors import InputError, unknown
from desim.core.files import stamps


def setting(default: Any, about: str, low: float | None = None, high: float | None = None) -> Any:
    """Declare a setting with its default, a few words for `desim list` and its valid range."""
    return Field(default, description=about, ge=low, le=high)


def file_stamp(path: Path | None) -> object:
    """A value that changes whenever the file does, for the key of a cache of what was read."""
    if path is None:
        return None
    return path.resolve(), *stamps([path]).items()


class Settings(BaseModel):
    """Subclass this, with one annotated `setting` per line.

    `class Mine(Theirs, defaults={"slots": 500})` changes inherited defaults and keeps their ranges.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True
    )

    def __init_subclass__(cls, defaults: Mapping[str, Any] = {}, **options: Any) -> None:
        super().__init_subclass__(**options)

    @classmethod
    def __pydantic_init_subclass__(cls, defaults: Mapping[str, Any] = {}, **_: Any) -> None:
        for name, value in defaults.items():
            if name not in cls.model_fields:
                raise unknown("setting", name, cls.model_fields)
            cls.model_fields[name] = copy.copy(cls.model_fields[name])
            cls.model_fields[name].default = value
        if defaults:
            cls.model_rebuild(force=True)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Validate values, which may be text from the command line."""
        values = {}
        for name, value in given.items():
            if name not in cls.model_fields:
                raise unknown("setting", name, cls.model_fields)
            kinds = cls._kinds(name)
            if isinstance(value, bool) and bool not in kinds:
                raise cls._refusal(name, value)
            is_none = type(None) in kinds and isinstance(value, str) and value.lower() == "none"
            values[name] = None if is_none else value
        try:
            return cls(**values)
        except ValidationError as error:
            problem = error.errors()[0]
            if not problem["loc"]:
                raise InputError(problem["msg"].removeprefix("Value error, ")) from None
            name = str(problem["loc"][0])
            raise cls._refusal(name, given.get(name)) from None

    def resolve(self, scenario: Any, seed: int, runs: int) -> Self:
        """Override this to replace a value such as `auto`, once, before a case's runs begin."""
        return self

    @classmethod
    def valid_values(cls, name: str) -> str:
        """What a setting may be, in words."""
        field = cls.model_fields[name]
        kinds = cls._kinds(name)
        if get_origin(field.annotation) is Literal:
            return "one of " + ", ".join(map(str, kinds))
        names = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
        names[datetime] = "a time such as 2019-03-10T09:30"
        words = names.get(kinds[0], f"a {getattr(kinds[0], '__name__', 'value').lower()}")
        for limit in field.metadata:
            for key, word in (("ge", "from"), ("gt", "above"), ("le", "to"), ("lt", "below")):
                if hasattr(limit, key):
                    words += f" {word} {getattr(limit, key):,.10g}"
        return words + (", or none" if type(None) in kinds else "")

    @classmethod
    def _kinds(cls, name: str) -> tuple[Any, ...]:
        annotation = cls.model_fields[name].annotation
        return get_args(annotation) or (annotation,)

    @classmethod
    def _refusal(cls, name: str, value: object) -> InputError:
        return InputError(f"{name} cannot be {value!r}; it must be {cls.valid_values(name)}")
