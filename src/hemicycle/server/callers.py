"""What a route may ask for: the host, the caller that the guard let in, and that caller's Chamber."""

from typing import Annotated

from fastapi import Depends, Request

from hemicycle.core.access import Caller
from hemicycle.hosting.callers_chamber import CallersChamber
from hemicycle.hosting.host import Host


# These are async only because FastAPI would send a plain function to a thread.
async def _host(request: Request) -> Host:
    host: Host = request.app.state.host
    return host


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


TheHost = Annotated[Host, Depends(_host)]
TheCaller = Annotated[Caller, Depends(_caller)]


async def _chamber(host: TheHost, caller: TheCaller) -> CallersChamber:
    return host.chamber_for(caller)


TheChamber = Annotated[CallersChamber, Depends(_chamber)]


async def _writer(chamber: TheChamber) -> CallersChamber:
    chamber.caller.require("write")
    return chamber


WritersChamber = Annotated[CallersChamber, Depends(_writer)]
"""Refuses a reader before the body's faults are listed."""


async def only_admins(caller: TheCaller) -> None:
    caller.require("admin")
