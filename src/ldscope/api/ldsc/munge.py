"""What the command line takes from ldsc's munger."""

from ldscope.sumstats.ldsc.columns import FLAGS, Naming
from ldscope.sumstats.ldsc.munge import Limits, Munging, munge_as_ldsc

__all__ = ["FLAGS", "Limits", "Munging", "Naming", "munge_as_ldsc"]
