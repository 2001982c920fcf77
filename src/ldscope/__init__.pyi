from .api.celltypes import celltypes as celltypes
from .api.demo import DemoResult as DemoResult
from .api.demo import demo as demo
from .api.evolve import EvolveResult as EvolveResult
from .api.evolve import evolve as evolve
from .api.figures import figures as figures
from .api.fit import fit as fit
from .api.fit import h2 as h2
from .api.fit import interactions as interactions
from .api.fit import pairs as pairs
from .api.meta import meta as meta
from .api.munge import Munged as Munged
from .api.munge import munge as munge
from .api.reference import reference_get as reference_get
from .api.reference import reference_list as reference_list
from .api.report import report as report
from .api.result import Result as Result
from .api.result import load_result as load_result
from .api.rg import rg as rg
from .api.score import score as score
from .api.simulate import SimulationResult as SimulationResult
from .api.simulate import simulate as simulate
from .api.store import export as export
from .api.store import import_scores as import_scores
from .api.store import inspect as inspect
from .errors import InputError as InputError

__version__: str
