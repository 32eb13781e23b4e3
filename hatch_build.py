"""Ships the book's sources inside a wheel. An editable install reads them from the checkout."""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ShipTheBook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            for name in ("_config.yml", "_toc.yml", "book", "notebooks"):
                build_data["force_include"][name] = f"optionpde/_book/{name}"
