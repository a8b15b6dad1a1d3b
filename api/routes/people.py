"""Users, their tokens, and care teams."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from pulseward.api.access import Admin, Anyone, Clinician, admin_only
from pulseward.api.context import Ctx
from pulseward.api.shapes import Body, Listing, Name
from pulseward.core.errors import Conflict
from pulseward.core.readings import PATIENT_ID
from pulseward.core.roles import Role
from pulseward.store.programme import rotas
from pulseward.store.records import command_queue, teams, users, visibility

router = APIRouter(tags=["people"])
for_admins = [Depends(admin_only)]

Named = Annotated[str, Path(pattern=f"^{users.NAME}$")]
Patients = Annotated[list[Annotated[str, Field(pattern=f"^{PATIENT_ID}$")]], Field(max_length=10_000)]
Names = Annotated[list[Name], Field(max_length=1000)]


class User(BaseModel):
    name: str
    role: Role
    patients: list[str] = Field(description="Given to them one by one, beside those of their teams.")
    has_token: bool = Field(description="False once it is revoked.")


class Credentials(User):
    token: str = Field(description="It cannot be shown again.")


class NewUser(Body):
    name: Name
    role: Role
    patients: Patients = Field(default=[])


class UserChange(Body):
    role: Role | None = None
    patients: Patients | None = None


class Staffing(Body):
    members: Names = Field(description="Paged first, unless the rota has someone on call. Viewers only see patients.")
    chain: list[Annotated[Names, Field(min_length=1)]] = Field(
        default=[], max_length=teams.CHAIN_STEPS, description="Who is paged besides at each escalation."
    )


class Team(BaseModel):
    name: str
    members: list[str]
    chain: list[list[str]]


@router.get("/me")
async def get_me(context: Ctx, user: Anyone) -> User:
    return await context.read(lambda connection: _shown(connection, user.name))


@router.get("/users", dependencies=for_admins)
async def list_users(context: Ctx) -> Listing[User]:
    return Listing(items=await context.read(lambda c: [_shown(c, user.name) for user in users.everyone(c)]))


@router.post("/users", status_code=201, dependencies=for_admins)
async def add_user(context: Ctx, new: NewUser) -> Credentials:
    def write(connection: Connection) -> Credentials:
        token = users.add(connection, new.name, new.role)
        visibility.grant(connection, new.name, new.patients)
        return Credentials(**_shown(connection, new.name).model_dump(), token=token)

    return await context.write(write)


@router.patch("/users/{name}")
async def change_user(context: Ctx, admin: Admin, name: Named, change: UserChange) -> User:
    def write(connection: Connection) -> User:
        users.get(connection, name)
        if change.role not in (None, Role.ADMIN):
            _spare(admin, name)
        if change.role:
            users.set_role(connection, name, change.role)
        if change.patients is not None:
            visibility.grant(connection, name, change.patients)
        return _shown(connection, name)

    return await context.write(write)


@router.delete("/users/{name}", status_code=204)
async def remove_user(context: Ctx, admin: Admin, name: Named) -> None:
    _spare(admin, name)
    await context.write(lambda connection: users.remove(connection, name))


@router.post("/users/{name}/token", dependencies=for_admins)
async def renew_token(context: Ctx, name: Named) -> Credentials:
    """The token before it stops working, and its open streams end."""
    return await context.write(lambda c: Credentials(token=users.renew_token(c, name), **_shown(c, name).model_dump()))


@router.delete("/users/{name}/token", status_code=204, dependencies=for_admins)
async def revoke_token(context: Ctx, admin: Admin, name: Named) -> None:
    """Its open streams end too, and the user is paged no more."""
    _spare(admin, name)
    await context.write(lambda connection: users.revoke_token(connection, name))


@router.get("/teams")
async def list_teams(context: Ctx, _: Clinician) -> Listing[Team]:
    return Listing(items=[Team(**team._asdict()) for team in await context.read(teams.all_teams)])


@router.put("/teams/{name}", dependencies=for_admins)
async def set_team(context: Ctx, name: Named, staffing: Staffing) -> Team:
    team = teams.Team(name, staffing.members, staffing.chain)
    await context.write(lambda connection: teams.save(connection, team))
    return Team(**team._asdict())


@router.delete("/teams/{name}", status_code=204, dependencies=for_admins)
async def remove_team(context: Ctx, name: Named) -> None:
    """With its rota, working hours and destinations."""

    def write(connection: Connection) -> None:
        teams.remove(connection, name)
        # It had no patients, so there is no need to wait for the engine.
        command_queue.submit(connection, rotas.save_hours(connection, name, None))

    await context.write(write)


def _shown(connection: Connection, name: str) -> User:
    role, has_token = users.get(connection, name).role, users.has_token(connection, name)
    return User(name=name, role=role, patients=visibility.granted(connection, name), has_token=has_token)


def _spare(admin: users.User, name: str) -> None:
    if admin.name == name:
        raise Conflict("you would lock yourself out; ask another admin")
