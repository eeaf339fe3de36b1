"""Training reaches a share of 1 whose claim the data breaks in an empty bin."""

import numpy as np
import pandas as pd

from ouroboros import Histogram, Probability, SpecSet, Task
from ouroboros.train import train


def test_the_model_is_free_in_an_empty_bin():
    rows = pd.DataFrame(np.random.default_rng(0).random((600, 2)), columns=["a", "b"])
    low = Probability("y <= 0.8", at_least=1, histograms=[Histogram({"a": [0, 0.3, 1]}, [1, 0])])
    specs = SpecSet({"a": (0, 1), "b": (0, 1)}, "y", [low])
    task = Task(specs, rows.assign(t=3 * rows.a), "t", hidden=[8], steps=300, learning_rate=0.01)
    model = train(task).model
    inside, outside = model.predict([[0.3, 0.5], [0.9, 0.5]])[:, 0]
    assert model.proved == (1,) and inside <= 0.8 and outside > 2
