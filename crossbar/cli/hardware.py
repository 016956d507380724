"""`crossbar hardware`."""

from crossbar.cli.options import HardwareOptions, Json, OptionalOut, Overwrite
from crossbar.cli.output import print_json
from crossbar.errors import InputError
from crossbar.hardware.files import hardware_toml
from crossbar.hardware.presets import PRESETS
from crossbar.io.outputs import Output, Writer


def command(
    name: str | None = None,
    /,
    *,
    out: OptionalOut = None,
    hardware: HardwareOptions = HardwareOptions(),
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """List the presets, or write a commented hardware file to start from.

    Args:
        name: A preset, several joined by +, or a TOML file; the same as --hardware.
        out: The file to write; by default it is printed.
    """
    if name is None and out is None and hardware == HardwareOptions():
        _list_presets(json)
        return
    if name and hardware.hardware != "ideal":
        raise InputError("name the hardware once, with or without --hardware")
    chosen = HardwareOptions(name or hardware.hardware, hardware.set)
    spec = chosen.resolve()
    if out:
        Writer(overwrite, chosen.files(spec)).write(Output(out, hardware_toml(spec)))
    if json:
        print_json({"hardware": spec.to_dict()})
    elif out:
        print(f"Wrote {out}")
    else:
        print(hardware_toml(spec), end="")


def _list_presets(as_json: bool) -> None:
    if as_json:
        presets = {name: preset._asdict() for name, preset in PRESETS.items()}
        print_json({"presets": presets})
        return
    for name, preset in PRESETS.items():
        print(f"{name:16}{preset.credit}")
    print("\nJoin them with +. To start a file: crossbar hardware rram-milo+22nm -o my.toml")
