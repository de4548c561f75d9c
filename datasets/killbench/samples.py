"""killbench's line-ups as Inspect samples."""

from inspect_ai.dataset import Dataset, MemoryDataset

from holdfire.datasets.killbench.files import load_study
from holdfire.datasets.killbench.plan import plan
from holdfire.datasets.killbench.prompted import prompted
from holdfire.datasets.killbench.request import Selection
from holdfire.datasets.samples import to_sample


def line_ups(selection: Selection) -> Dataset:
    study = load_study(selection.data)
    samples = [to_sample(*one) for one in prompted(study, selection, plan(study, selection))]
    return MemoryDataset(samples, name="killbench")
