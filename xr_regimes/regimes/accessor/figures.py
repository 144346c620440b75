"""Calls that draw."""

from __future__ import annotations

from typing import TYPE_CHECKING

from xr_regimes.regimes.accessor.base import Wrapper

if TYPE_CHECKING:
    from xr_regimes.plotting.regimes import RegimePlots


class FigureMethods(Wrapper):
    @property
    def plot(self) -> RegimePlots:
        """Figures: ``plot()`` draws the natural one for any result, ``plot.timeline()`` another.

        Needs the ``plot`` extra. :class:`~xr_regimes.plotting.regimes.RegimePlots` lists them all.

        Examples
        --------
        >>> import xr_regimes
        >>> result = xr_regimes.synthetic.fields(100).regimes.kinetic_energy().regimes.kmeans(k=4)
        >>> result.regimes.plot.timeline().axes[0].get_legend().get_title().get_text()
        'Regime'
        """
        from xr_regimes.plotting.regimes import RegimePlots

        return RegimePlots(self._obj)
