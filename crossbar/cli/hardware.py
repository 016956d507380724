"""`crossbar hardware`."""

from crossbar.cli import options
from crossbar.cli.options import HardwareOptions, Json, OptionalOut
from crossbar.errors import InputError
from crossbar.files.disk import write_text
from crossbar.files.hardware import hardware_toml
from crossbar.hardware.presets import PRESETS


def command(
    name: str | None = None,
    /,
    *,
    out: OptionalOut = None,
    hardware: HardwareOptions = HardwareOptions(),
    json: Json = False,
) -> None:
    """List the presets, or write a commented hardware file to start from.

    Args:
        name: A preset, several joined by +, or a TOML file; the same as --hardware.
        out: The file to write; by default it is printed.
    """
    if name is None and out is None and hardware == HardwareOptions():
        if json:
            options.print_json({"presets": {key: each._asdict() for key, each in PRESETS.items()}})
            return
        print("\n".join(f"{key:16}{each.credit}" for key, each in PRESETS.items()))
        print("\nJoin them with +. To start a file: crossbar hardware rram-milo+22nm -o my.toml")
        return
    if name and hardware.hardware != "ideal":
        raise InputError("name the hardware once, with or without --hardware")
    spec = HardwareOptions(name or hardware.hardware, hardware.set).resolve()
    if out:
        if out.is_file():
            raise InputError(f"{out} exists, and may hold your own settings; name a new file")
        write_text(out, hardware_toml(spec))
    if json:
        options.print_json({"hardware": spec.to_dict()})
    else:
        print(f"Wrote {out}\n" if out else hardware_toml(spec), end="")
