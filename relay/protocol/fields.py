"""The types of field that the protocol's messages share."""

from typing import Annotated, Literal

from pydantic import Field

# A label is safe in a path, an argument and a log. Its length is not limited in the pattern, where that would cost
# megabytes of memory, since `\w` is all of Unicode.
Label = Annotated[str, Field(pattern=r"^[\w-]*$", max_length=64)]
Access = Literal["read-only", "workspace"]
