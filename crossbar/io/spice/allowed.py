"""What a model file may hold. Whatever is not listed here never reaches ngspice.

ngspice runs the commands of `.control` blocks, which can start a shell or load compiled code. It
runs `*#` comments too, and so gets no comment at all. Some XSPICE and CIDER models open files or
start processes. A digital node makes it include a bridge from a file. And `.options` sets any of
its variables, some of which name files.
"""

import re

from crossbar.io.spice.statements import Statement

INCLUDES = frozenset({".inc", ".incl", ".include"})
CONDITIONS = frozenset({".if", ".elseif", ".else", ".endif"})
OPTIONS = frozenset({".opt", ".option", ".options"})
WITHOUT_EFFECT = frozenset({".end", ".title", ".backanno", ".protect", ".unprotect"})
TEST_BENCH = frozenset(
    {".op", ".dc", ".ac", ".tran", ".noise", ".tf", ".four", ".step"}
    | {".print", ".plot", ".probe", ".save", ".meas", ".measure", ".width"}
)
"""Left out with the rest of a test bench, and refused inside a subcircuit that is used."""
_DEFINITIONS = frozenset({".subckt", ".ends", ".model", ".param", ".func", ".ic", ".nodeset"})
_COMMANDS = _DEFINITIONS | INCLUDES | CONDITIONS | OPTIONS | WITHOUT_EFFECT | TEST_BENCH
_COMMANDS |= {".lib", ".endl"}

_ELEMENTS = "abcdefghijklmoqrstvwxz"
"""By first letter. N is a compiled device, and U a digital one."""
_DEVICE_MODELS = (
    "r res c cap l ind d npn pnp lpnp njf pjf nmos pmos vdmos nmf pmf sw csw vswitch iswitch ltra"
)
_ANALOG_CODE_MODELS = (
    "gain summer mult divide limit climit ilimit pwl aswitch pswitch zener sidiode hyst d_dt int "
    "s_xfer slew"
)
_MODEL_TYPES = frozenset(f"{_DEVICE_MODELS} {_ANALOG_CODE_MODELS}".split())
_MODELS_THAT_REACH_OUT = frozenset(
    {"filesource", "xfer", "table2d", "table3d", "d_source", "d_state", "d_process", "d_cosim"}
    | {"numd", "nbjt", "numos"}
)

_DEVICE_OPTIONS = frozenset({"scale", "tnom", "wnflag", "defl", "defw", "defad", "defas"})
"""These are part of what a model means, and are kept."""
_SOLVER_OPTIONS = re.compile(
    r"(abs|rel|vn|chg|tr|piv)tol|pivrel|gmin|itl\d|method|maxord|numdgt|parser|post|nomod|nopage"
    r"|acct|list|node|opts|limpts|noecho"
)
"""These are left out, as the analysis and its accuracy are ours to choose."""

_MODEL = re.compile(r"\.model ([\w.+/#-]+) (?:ako: ?[\w.+/#-]+ )?(\w+)(?:[ (]|$)")
_LTSPICE_FUNCTION = re.compile(r"a\S*(?: \w+){8} (ota|buf|and|or|xor|schmitt|samplehold)\b")
_FILE_PARAMETER = re.compile(r"(?<![a-z])(wave|in|out|root)?file ?=|pwl[ (]+file\b")
_ODD_CHARACTER = re.compile(r"[^ -~]|[\"`\\$;]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?[a-z]*")
_IS_DATA = "and a model file is data"


def check_harmless(statement: Statement) -> None:
    """Refuse what would run a command or open a file, even in a part that is not used."""
    keyword = statement.keyword
    if keyword.startswith((".control", ".endc")):
        raise statement.refusal(f"a .control block runs commands, {_IS_DATA}; delete the block")
    if keyword == ".global":
        raise statement.refusal(".global would join nodes outside the model; make them its pins")
    if keyword.startswith(".") and keyword not in _COMMANDS:
        raise statement.refusal(
            f"{keyword[:20]!a} is not allowed in a model file, which only defines subcircuits, "
            "models and parameters; delete the line"
        )
    model = _MODEL.match(statement.text)
    if model and model[2] in _MODELS_THAT_REACH_OUT:
        raise statement.refusal(
            f"a {model[2]} model opens files or runs programs, {_IS_DATA}; delete it"
        )
    if "file" in statement.text and _FILE_PARAMETER.search(statement.text):
        raise statement.refusal(f"this opens another file, {_IS_DATA}; put its values here")
    if keyword in OPTIONS:
        device_options(statement)


def check_usable(statement: Statement) -> None:
    """Refuse, in a statement that ngspice is to get, all but plain analog elements and models."""
    if function := _LTSPICE_FUNCTION.match(statement.text):
        raise statement.refusal(
            f"only LTspice has the special function {function[1]}; use a PSpice model of the part"
        )
    if statement.keyword in TEST_BENCH:
        raise statement.refusal(f"{statement.keyword} has no place in a .subckt; delete the line")
    if odd := _ODD_CHARACTER.search(statement.text):
        raise statement.refusal(f"the character {odd[0]!a} is not allowed here; delete it")
    if statement.keyword == ".model":
        model = _MODEL.match(statement.text)
        if not model or model[2] not in _MODEL_TYPES:
            raise statement.refusal(
                "this type of .model is not allowed; use one of SPICE's analog devices"
            )
    elif statement.keyword not in _DEFINITIONS | CONDITIONS and statement.text[0] not in _ELEMENTS:
        raise statement.refusal(
            "this is no analog element that ngspice has built in; digital and compiled devices "
            "are not allowed, and a comment starts with *"
        )


def device_options(statement: Statement) -> dict[str, str]:
    """The values, in an `.options` statement, that change what a device is."""
    kept = {}
    for option in re.sub(r" ?= ?", "=", statement.text).split()[1:]:
        name, _, value = option.partition("=")
        if name in _DEVICE_OPTIONS and _NUMBER.fullmatch(value):
            kept[name] = value
        elif not _SOLVER_OPTIONS.fullmatch(name):
            raise statement.refusal(
                f"the option {option[:20]!a} is not allowed in a model file; delete it"
            )
    return kept
