"""Refuses a query parameter that a route would pass over, so that a mistyped filter does not return everything."""

from collections.abc import Iterator

from fastapi import Request
from fastapi.dependencies.models import Dependant

from pulseward.api.shapes import Listing
from pulseward.core.errors import UserError, quoted

_OF_EVERY_LIST = ("cursor", "limit")
"""A client may step through any list alike, though a short one always comes whole."""


async def only_known_parameters(request: Request) -> None:
    if not request.query_params:
        return
    route = request.scope["route"]
    is_list = isinstance(route.response_model, type) and issubclass(route.response_model, Listing)
    known = sorted({*_declared(route.dependant), *(_OF_EVERY_LIST if is_list else ())})
    for name in request.query_params:
        if name not in known:
            raise UserError(
                f"{quoted(name)} is not a parameter of this route, which takes {', '.join(known) or 'none'}"
            )
        if len(request.query_params.getlist(name)) > 1:
            raise UserError(f"{quoted(name)} is given more than once; give it once")


def _declared(dependant: Dependant) -> Iterator[str]:
    yield from (parameter.alias for parameter in dependant.query_params)
    for each in dependant.dependencies:
        yield from _declared(each)
