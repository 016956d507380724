"""Hardware files that are joined to presets."""

import tomllib
from pathlib import Path

import pytest

import crossbar as cb
from crossbar.hardware.presets import PRESETS

SAVED = Path(__file__).parents[1] / "saved"


def settings_of(cli, name):
    return cli.json(f"hardware {name}")["hardware"]


@pytest.mark.parametrize("name", [name for name in PRESETS if "nm" not in name] + ["22nm"])
def test_a_starter_file_joins_as_its_preset_does(cli, name):
    cli(f"hardware {name} -o my.toml")
    for joined in ("7nm+{}", "realistic+{}", "{}+7nm"):
        assert settings_of(cli, joined.format("my.toml")) == settings_of(cli, joined.format(name))


def test_a_starter_file_sets_only_its_changes_and_shows_the_rest(cli):
    cli("hardware --set adc.bits=6 -o my.toml")
    path = Path("my.toml")
    written = {key: value for key, value in tomllib.loads(path.read_text()).items() if value}
    assert written == {"preset": "ideal", "adc": {"bits": 6}}
    path.write_text(path.read_text().replace("# r_row = 0.0", "r_row = 0.0"))
    settings = settings_of(cli, "7nm+my.toml")
    assert (settings["wire.r_row"], settings["wire.r_col"]) == (0, 3.53)


def test_an_older_file_that_lists_every_key_cancels_no_preset(cli):
    Path("old.toml").write_text((SAVED / "blind-writes" / "rram-milo.toml").read_text())
    assert cb.read_hardware("old.toml") == cb.preset("rram-milo")
    for joined in ("7nm+{}", "realistic+{}", "pulsed-ecram+{}"):
        wanted = settings_of(cli, joined.format("rram-milo"))
        assert settings_of(cli, joined.format("old.toml")) == wanted
    Path("named.toml").write_text('preset = "7nm"\n' + Path("old.toml").read_text())
    assert cb.read_hardware("named.toml") == cb.preset("7nm+rram-milo")


def test_the_oldest_listing_neither_cancels_wires_nor_makes_pulses_blind(cli):
    Path("old.toml").write_text((SAVED / "831999a" / "breadboard.toml").read_text())
    settings = settings_of(cli, "7nm+pulsed-ecram+old.toml")
    assert (settings["wire.r_row"], settings["compensation.writes"]) == (3.53, None)
