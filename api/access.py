"""Who is asking, whether their role allows it, and whether the patient or alert is theirs to see."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, HTTPException, Path, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from pulseward.api.context import Ctx
from pulseward.core import clock
from pulseward.core.errors import NotFound
from pulseward.core.readings import PATIENT_ID
from pulseward.core.roles import Role
from pulseward.store.records import alerts, patients, tickets, users
from pulseward.store.records.users import User

_bearer = HTTPBearer(auto_error=False, description="The token that `pulseward user add` prints.")
_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


async def _token(credentials: _Credentials) -> str:
    if credentials is None:
        raise _unauthorised("send `Authorization: Bearer <token>`; `pulseward user add` makes a token")
    return credentials.credentials


Token = Annotated[str, Depends(_token)]


async def signed_in(request: Request, context: Ctx, token: Token) -> User:
    user = await context.read(lambda connection: users.with_token(connection, token))
    if user is None:
        raise _unauthorised("this token is not known, or was revoked; ask an admin for one")
    request.state.user = user.name
    return user


Anyone = Annotated[User, Depends(signed_in)]


async def listener(
    request: Request,
    context: Ctx,
    credentials: _Credentials,
    ticket: Annotated[str | None, Query(description="From `POST /alerts/tickets`, in place of the token.")] = None,
) -> str:
    """The hash of the token of whoever opens the event stream, which alone takes a ticket."""
    if ticket is None:
        await signed_in(request, context, token := await _token(credentials))
        return users.token_hash(token)
    hashed = await context.read(lambda connection: tickets.stands_for(connection, ticket, clock.now()))
    if hashed and (user := await context.read(lambda connection: users.with_token_hash(connection, hashed))):
        request.state.user = user.name
        return hashed
    raise _unauthorised("this ticket is not known, or has expired; get another from `POST /api/v1/alerts/tickets`")


def _only(*roles: Role) -> Callable[[User], Awaitable[User]]:
    async def check(user: Anyone) -> User:
        if user.role not in roles:
            raise HTTPException(403, f"this needs the role {' or '.join(roles)}, and yours is {user.role}")
        return user

    return check


admin_only = _only(Role.ADMIN)
Clinician = Annotated[User, Depends(_only(Role.NURSE, Role.PHYSICIAN, Role.ADMIN))]
Physician = Annotated[User, Depends(_only(Role.PHYSICIAN, Role.ADMIN))]
Admin = Annotated[User, Depends(admin_only)]
PatientId = Annotated[str, Path(alias="id", pattern=f"^{PATIENT_ID}$")]


async def _their_patient(request: Request, context: Ctx, user: Anyone, patient: PatientId) -> patients.Patient:
    request.state.patient = patient
    return await find_patient(context, user, patient)


async def find_patient(context: Ctx, user: User, patient: str) -> patients.Patient:
    """Another's patient is answered like one that does not exist, which would otherwise be a leak of its own."""
    found = await context.read(lambda connection: patients.get(connection, user, patient))
    if found is None:
        raise NotFound(f"there is no patient '{patient}' among yours; a patient is enrolled by their first message")
    return found


async def _their_alert(
    request: Request,
    context: Ctx,
    user: Anyone,
    alert: Annotated[str, Path(alias="id", pattern="^[0-9A-Za-z_-]{1,64}$")],
) -> alerts.Listed:
    found = await context.read(lambda connection: alerts.listed(connection, user, None, 1, id=alert))
    if not found:
        raise NotFound(f"there is no alert '{alert}' among yours")
    request.state.patient = found[0].alert.patient
    return found[0]


TheirPatient = Annotated[patients.Patient, Depends(_their_patient)]
TheirAlert = Annotated[alerts.Listed, Depends(_their_alert)]


def _unauthorised(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
