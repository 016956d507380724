"""From measurements, as instruments save them, to the settings of a device."""
