"""The bodies of requests and answers. Records have the form that they have in a store's export."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from docc_server.store.jobs import State
from docc_server.store.tokens import Scope
from docc_tune.sharing.asking import MOST_NESTS
from docc_tune.store.records import Status

#: Keys are columns of their own, and PostgreSQL's text holds no NUL.
KEY_PATTERN = r"^[^\x00]*$"

Key = Annotated[str, Field(min_length=1, max_length=200, pattern=KEY_PATTERN)]
Text = Annotated[str, Field(max_length=10_000)]
Integer = Annotated[int, Field(gt=-(2**63), lt=2**63)]
Count = Annotated[int, Field(ge=1, le=2**50)]
Number = Annotated[float, Field(ge=-1e15, le=1e15)]
Amount = Annotated[float, Field(ge=1e-15, le=1e15)]
Features = Annotated[dict[Text, Number], Field(max_length=500)]
Choices = Annotated[dict[Text, Text | Integer | Number | list[Integer]], Field(max_length=200)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Machine(Body):
    processor: Text
    architecture: Text
    threads: Count
    vector_bytes: Count
    vector_registers: Count
    caches: list[Count] = Field(min_length=1, max_length=8, description="Bytes, from level 1.")
    compiler: Text


class Step(Body):
    """A transformation, with its parameters as further keys."""

    model_config = ConfigDict(extra="allow")

    step: Text


class Trial(Body):
    choices: Choices | None
    recipe: list[Step] | None = None
    status: Status = "ok"
    seconds: Amount | None = None
    speedup: Amount | None = Field(None, description="Needed if the status is ok, as is `seconds`.")
    detail: Text = ""


class Nest(Body):
    key: Key
    form: Text
    name: Text
    machine: Machine
    target: Text
    strict: bool
    sizes: dict[Text, Integer]
    features: Features
    family: Text = ""
    trials: list[Trial] = Field([], max_length=5000)


class Verdict(Body):
    program: Text
    machine: Machine
    sizes: list[Annotated[list[Integer], Field(min_length=3, max_length=3)]]
    name: Text
    label: Text
    recipe: list[Step]
    speedup: Amount
    time: Number


class Measurements(Body):
    nests: list[Nest] = Field([], max_length=1000)
    verdicts: list[Verdict] = Field([], max_length=1000)


class Receipt(Body):
    new: int = Field(description="How many trials or jobs the server did not have.")


class Asked(Body):
    key: Key
    problem: Key | None = Field(None, description="The nest's key for all machines.")
    features: Features


class Query(Body):
    machine: Machine
    used: Machine | None = Field(None, description="The machine as far as the target uses it.")
    target: Text = "auto"
    count: int = Field(10, ge=1, le=50, description="How many neighbours of each nest.")
    nests: list[Asked] = Field(max_length=MOST_NESTS)


class Neighbour(Body):
    distance: float
    nest: Nest


Outcome = Literal["searched", "similar", "unknown"]


class Answer(Body):
    """Its nests hold their best trials alone."""

    outcome: Outcome
    is_wanted: bool = Field(description="Whether the farm lacks this nest's SDFG, and needs it.")
    own: Nest | None
    neighbours: list[Neighbour]


class Answers(Body):
    answers: list[Answer]


class NestPage(Body):
    nests: list[Nest]
    next: str | None = Field(description="The `after` of the next page.")


class VerdictPage(Body):
    verdicts: list[Verdict]
    next: str | None = Field(description="The `after` of the next page.")


class Problem(Body):
    sdfg: dict[str, Any] = Field(description="As `docc.dumps` writes it.")
    sizes: dict[Text, Integer] = Field(max_length=500, description="The values of its symbols.")
    machine: Machine
    target: Text = "auto"
    strict: bool = False
    problem: Key | None = Field(None, description="By default, a digest of the rest.")


class Submitted(Receipt):
    problem: str


class Job(Body):
    problem: str
    machine: str
    name: str
    state: State
    asks: int
    attempts: int
    detail: str


class JobPlace(Body):
    problem: Key
    machine: Key


class TokenRequest(Body):
    name: str = Field(min_length=1, max_length=200)
    scope: Scope


class Token(Body):
    id: str
    name: str
    scope: Scope
    created: float
    revoked: float | None


class NewToken(Token):
    secret: str = Field(description="It is shown only here.")


class Health(Body):
    status: Literal["ok"]


class Refusal(Body):
    detail: str
