"""The presets that every analysis knows."""

from omics.errors import InputError


def check_preset(preset: str) -> None:
    """Refuse an unknown preset, which would otherwise pass for the default."""
    if preset not in ("default", "paper"):
        raise InputError(f"The preset must be 'default' or 'paper', not '{preset}'.")
