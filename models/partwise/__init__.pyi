from . import data as data
from .data import Dataset as Dataset
from .data import load_dataset as load_dataset
from .errors import PartwiseError as PartwiseError
from .model import Model as Model
from .model import load_model as load_model
from .options import TrainOptions as TrainOptions
from .training import train as train
