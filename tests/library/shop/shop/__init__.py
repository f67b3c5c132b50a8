"""A library with one case of each thing that a real one has. The tests hold each to its verdict."""

from shop.functions import *  # noqa: F403
from shop.layers import *  # noqa: F403
from shop.postponed import Blend as Blend
from shop.postponed import Resize as Resize

__version__ = "1.4.2"
