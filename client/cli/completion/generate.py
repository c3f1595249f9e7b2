"""Write both programs' completion for bash, zsh and fish: generate.py MALKUS FOLDER.

It is read from the built programs' --help, so a new command or flag needs nothing here. A value's
placeholder decides what completes it: FILE, DIR, MODEL or a|b|c.
"""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

# Two spaces, a term, and its description on the same line or, after a long term, on the next.
ENTRY = re.compile(r"^  (\S.*?)(?: *\n {3,}| {2,})(\S.*)$", re.MULTILINE)


@dataclass
class Value:
    """What may be typed for an option or an argument."""

    shown: str
    words: list[str]
    paths: str  # "file", "directory" or nothing.


@dataclass
class Option:
    names: list[str]
    help: str
    value: Value | None


@dataclass
class Command:
    name: str
    summary: str
    options: list[Option]
    argument: Value | None


def output_of(*command: str) -> str:
    # The caller's server, token and limits must not change the answer.
    env = {key: value for key, value in os.environ.items() if not key.startswith("MALKUS_")}
    return subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout


def read_value(shown: str, models: list[str]) -> Value:
    if re.fullmatch(r"[a-z0-9-]+(\|[a-z0-9-]+)+", shown):
        return Value(shown, shown.split("|"), "")
    if shown == "DIR":
        return Value(shown, [], "directory")
    takes_file = shown in ("MODEL", "DATA") or "FILE" in shown
    return Value(shown, models if shown in ("MODEL", "NAME") else [], "file" if takes_file else "")


def read_command(name: str, summary: str, text: str, models: list[str]) -> Command:
    command = Command(name, summary, [], None)
    for term, description in ENTRY.findall(text.partition("\nExample:")[0]):
        first, _, rest = term.partition(" ")
        if first.startswith("-"):
            shown = re.sub(r" (REQUIRED|\[.*\])$", "", rest)
            value = read_value(shown, []) if shown else None
            command.options.append(Option(first.split(","), description, value))
        elif first.isupper() and command.argument is None:  # DATA after MODEL adds nothing.
            command.argument = read_value(first, models)
    if not command.options:
        sys.exit(f"generate.py: found no option in the help of {name or 'malkus'}")
    return command


def read_commands(malkus: str) -> tuple[Command, list[Command]]:
    """Return the program itself, and its commands. `serve` has the flags of malkus-server."""
    models = [
        model["name"] for model in json.loads(output_of(malkus, "models", "--json"))["models"]
    ]
    text = output_of(malkus, "--help")
    listed = ENTRY.findall(text.partition("\nCommands:\n")[2].partition("\n\n")[0])
    commands = [
        read_command(name, summary, output_of(malkus, name, "--help"), models)
        for name, summary in listed
    ]
    program = read_command("", "", text, models)
    program.argument = Value("COMMAND", [command.name for command in commands], "")
    return program, commands


def bash_script(program: Command, commands: list[Command]) -> str:
    def answer(value: Value | None) -> str:
        words, paths = (value.words, value.paths) if value else ([], "")
        return f"words={quote(' '.join(words))} paths={paths} ;;"

    cases = []
    for command in [program, *commands]:
        for option in command.options:
            if option.value:
                patterns = "|".join(f"{command.name}/{name}" for name in option.names)
                cases.append(f"{patterns}) {answer(option.value)}")
        names = [name for option in command.options for name in option.names]
        cases.append(f"{command.name}/OPTION) {answer(Value('', names, ''))}")
        cases.append(f"{command.name}/ARGUMENT) {answer(command.argument)}")
    template = Path(__file__).with_name("template.bash").read_text()
    return template.replace("# CASES", "\n    ".join(cases))


def zsh_script(program: Command, commands: list[Command]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([][:\\])", r"\\\1", text)

    def action(value: Value) -> str:
        words = f"({' '.join(value.words)})" if value.words else ""
        paths = {"file": "_files", "directory": "_files -/", "": ""}[value.paths]
        if words and paths:
            return f':{escape(value.shown)}:_alternative "words:name:{words}" files:file:_files'
        if "=" in value.shown and paths:
            paths = '{compset -P "*="; _files}'
        return f":{escape(value.shown)}:{words or paths or ' '}"

    def specs(command: Command, *last: str) -> str:
        lines = []
        for option in command.options:
            for name in option.names:
                joined = "=" if option.value and name.startswith("--") else ""
                value = action(option.value) if option.value else ""
                lines.append(f"*{name}{joined}[{escape(option.help)}]{value}")
        return " \\\n      ".join(["_arguments", *map(quote, [*lines, *last])])

    cases = "".join(
        f"    {c.name}) {specs(c, *(['*' + action(c.argument)] if c.argument else []))} ;;\n"
        for c in commands
    )
    summaries = " ".join(quote(f"{command.name}:{command.summary}") for command in commands)
    return f"""#compdef malkus malkus-server

local context state state_descr line
local -A opt_args
local -a commands=({summaries})

_malkus_command() {{
  case $1 in
{cases}  esac
}}

if [[ $service == malkus-server ]]; then
  _malkus_command serve
  return
fi
{specs(program, "1:command:->command", "*::argument:->argument")} && return
case $state in
  command) _describe command commands ;;
  argument) _malkus_command $words[1] ;;
esac
"""


def fish_lines(program: str, command: Command, condition: str = "") -> list[str]:
    def quoted(text: str) -> str:
        return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"

    def answer(value: Value) -> str:
        words = "(__fish_complete_directories)" if value.paths == "directory" else ""
        words = words or " ".join(value.words)
        return (" -F" if value.paths == "file" else " -f") + (
            f" -a {quoted(words)}" if words else ""
        )

    start = f"complete -c {program}" + (f" -n {quoted(condition)}" if condition else "")
    lines = [start + (answer(command.argument) if command.argument else " -f")]
    for option in command.options:
        names = "".join(f" -l {n[2:]}" if n[1] == "-" else f" -s {n[1:]}" for n in option.names)
        value = " -r" + answer(option.value) if option.value else ""
        lines.append(f"{start}{names}{value} -d {quoted(option.help)}")
    return lines


def fish_script(program: Command, commands: list[Command]) -> str:
    seen = "__fish_seen_subcommand_from"
    lines = fish_lines("malkus", program, f"not {seen} {' '.join(c.name for c in commands)}")
    for command in commands:
        lines += fish_lines("malkus", command, f"{seen} {command.name}")
    return "\n".join(lines) + "\n"


def main(malkus: str, folder: str) -> None:
    program, commands = read_commands(malkus)
    (serve,) = (command for command in commands if command.name == "serve")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, text in {
        "malkus.bash": bash_script(program, commands),
        "_malkus": zsh_script(program, commands),
        "malkus.fish": fish_script(program, commands),
        "malkus-server.fish": "\n".join(fish_lines("malkus-server", serve)) + "\n",
    }.items():
        path = Path(folder, name)
        path.unlink(missing_ok=True)  # An earlier `sudo cmake --install` left it to root.
        path.write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
