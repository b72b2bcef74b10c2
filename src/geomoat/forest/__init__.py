"""A catalogue of ground plots and drone missions, and the forest attributes of its plots."""

from geomoat.forest.inventory import Inventory, read_inventory
from geomoat.forest.layer import MISSION, PLOT, Layer
from geomoat.forest.roles import Roles, read_roles
from geomoat.forest.tiers import UNCOVERED, pairing_tiers
from geomoat.forest.trees import Stands, read_stands

__all__ = [
    "MISSION",
    "PLOT",
    "UNCOVERED",
    "Inventory",
    "Layer",
    "Roles",
    "Stands",
    "pairing_tiers",
    "read_inventory",
    "read_roles",
    "read_stands",
]
