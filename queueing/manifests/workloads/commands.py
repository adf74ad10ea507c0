"""Validates what a pod set runs: its command, its environment and its folder."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import Field, PlainValidator

from queueing.manifests import fields
from queueing.manifests.problems import Problem, shown, within
from queueing.manifests.strict import Strict
from queueing.model.variable_references import pieces

MAX_WORDS = 4096
MAX_VARIABLES = 1024
MAX_EXPANDED_CHARACTERS = 128 * 1024
_VARIABLE = re.compile(r"[-._A-Za-z][-._A-Za-z0-9]*")
SET_BY_AGENTS = frozenset(
    {
        *("CUDA_VISIBLE_DEVICES", "QUEUEING_NODE", "QUEUEING_RANK", "QUEUEING_WORLD_SIZE", "QUEUEING_POD_SET"),
        *("QUEUEING_NAMESPACE", "QUEUEING_WORKLOAD", "QUEUEING_ATTEMPT", "QUEUEING_RESTARTS", "QUEUEING_FLAVOR"),
        *("QUEUEING_ASSIGNMENT", "QUEUEING_NODES", "QUEUEING_NODE_PODS", "QUEUEING_HOSTFILE", "QUEUEING_POD_ID"),
        *("QUEUEING_CHECKPOINT_FILE", "QUEUEING_INDEX"),
    }
)


def _word(value: object) -> str:
    if "\0" in (text := fields.text(value)):
        raise Problem("contains NUL, which no program can be given; remove it")
    return text


def _command(value: object) -> list[str]:
    if isinstance(value, str):
        raise Problem(
            'must be a list of words, since no shell reads it; write ["python", "train.py"], or ["sh", "-c", "..."]'
        )
    if not isinstance(value, list):
        raise Problem(f"must be a list of words, not {shown(value)}")
    if len(value) > MAX_WORDS:
        raise Problem(f"has too many words; give at most {MAX_WORDS:,}")
    words = []
    for index, each in enumerate(value):
        with within(index):
            words.append(_word(each))
    if not (words and words[0]):
        raise Problem("must start with the program to run; add it, or remove the field")
    return words


def _variable_name(value: object) -> str:
    if not _VARIABLE.fullmatch(name := fields.text(value)):
        raise Problem(
            f"{shown(name)} cannot name a variable; use letters, digits, '_', '-' and '.', but no digit first"
        )
    return name


def expanded_length(texts: Iterable[str], variables: Mapping[str, str], room: int = MAX_EXPANDED_CHARACTERS) -> int:
    """Refuses texts that outgrow the room, since a few references can multiply a value many times."""
    if (length := sum(len(piece) for text in texts for piece in pieces(text, variables))) > room:
        raise Problem(f"grows past {MAX_EXPANDED_CHARACTERS:,} characters in all once $(NAME) is expanded; shorten it")
    return length


def check_command(words: list[str], variables: Mapping[str, str] | None) -> None:
    """`variables` are those that the words may refer to, if they are to be expanded."""
    _command(words)
    if variables is not None:
        expanded_length(words, variables)


def _environment(value: object) -> dict[str, str]:
    if not isinstance(value, dict):
        raise Problem(f"must be a mapping from names to values, as in {{LEVEL: debug}}, not {_kind_of(value)}")
    if len(value) > MAX_VARIABLES:
        raise Problem(f"has too many entries; give at most {MAX_VARIABLES:,}")
    variables = {}
    for key, item in value.items():
        with within(name := _variable_name(key)):
            variables[name] = "" if item is None else _word(item)
    return dict(sorted(variables.items()))


def _kind_of(value: object) -> str:
    """The value may hold a secret, so it is not shown."""
    return "a list" if isinstance(value, list) else "text"


def _folder(value: object) -> str:
    if not (path := _word(value)).startswith("/"):
        raise Problem(f"must be an absolute path, not {shown(path)}; no shell expands it")
    return path


Word = Annotated[str, PlainValidator(_word)]
VariableName = Annotated[str, PlainValidator(_variable_name)]
Command = Annotated[list[str], PlainValidator(_command, json_schema_input_type=list[str])]
Environment = Annotated[dict[str, str], PlainValidator(_environment, json_schema_input_type=dict[str, str])]
Folder = Annotated[str, PlainValidator(_folder, json_schema_input_type=str)]


class Program(Strict):
    command: Command | None = Field(
        None, description="What an agent runs for each pod. No shell reads it.", examples=[["python", "train.py"]]
    )
    env: Environment | None = Field(
        None, description="The command's variables. Only its owner and admins can read them."
    )
    working_dir: Folder | None = Field(
        None, description="The folder that the command starts in, on the agent's machine."
    )
    expand_env: bool | None = Field(
        None, description="If true, `$(NAME)` in the command stands for that value of `env`, and `$$` for `$`."
    )


def written_program(own: Program, shared: Program) -> dict[str, Any]:
    """Returns a pod set's fields in the stored form. What it leaves out comes from the top level."""
    written: dict[str, Any] = {
        "command": own.command or shared.command,
        "env": dict(sorted(((shared.env or {}) | (own.env or {})).items())),
        "workingDir": own.working_dir or shared.working_dir,
        "expandEnv": shared.expand_env if own.expand_env is None else own.expand_env,
    }
    written = {field: value for field, value in written.items() if value}
    if written and "command" not in written:
        raise Problem("is for a command, and there is none; add a command, or remove it", next(iter(written)))
    if taken := SET_BY_AGENTS.intersection(written.get("env", ())):
        raise Problem("is set by the agent; remove it", "env", min(taken))
    if "expandEnv" in written:
        with within("command"):
            expanded_length(written["command"], written.get("env", {}))
    return written
