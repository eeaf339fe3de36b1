"""Table 1 and Figure 4 of Ladner and Althoff, on seeded random networks."""

import math
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure

from bench.common import work
from ouroboros import Layer, Network
from ouroboros.arrays import Flags, Floats
from ouroboros.verify.polyzono.abstraction import Abstraction, Range
from ouroboros.verify.polyzono.refinement import HEURISTICS, Refinement
from ouroboros.verify.polyzono.zonotope import Factors, Zonotope

DEPTHS = range(4, 18, 2)  # As in the paper, linear maps and activations count apart.
FIGURE_DEPTH, NETWORKS, ITERATIONS, GENERATORS = 14, 10, 15, 20_000
PIECES, PIXELS = 8, 192

Course = list[tuple[float, float]]  # Seconds so far, and the area as a share of the first.


def _dense(given: Zonotope) -> tuple[Floats, Flags]:
    """The coefficients of the terms in the two inputs alone, by their powers; and those terms."""
    factors, powers = given.monomials >> 8, given.monomials & 255
    plain = factors[:, 0] <= 2
    first, second = ((powers * (factors == k)).sum(axis=1)[plain] for k in (1, 2))
    dense = np.zeros((max(first.max(), second.max()) + 1,) * 2 + given.rest.shape)
    dense[first, second] = given.generators[plain]
    return dense, plain


def _others(given: Zonotope, plain: Flags) -> Zonotope:
    return given._replace(generators=given.generators * ~plain[:, None])


class _Splitting(Abstraction):
    """The naive method has no bounds to reuse, so it splits both inputs to get some."""

    def range_of(self, sums: Zonotope) -> Range:
        dense, plain = _dense(sums)
        powers = np.arange(len(dense))
        choices = np.array([[math.comb(n, k) for n in powers] for k in powers], np.float64)
        middles = np.linspace(-1, 1, 2 * PIECES + 1)[1::2, None, None]
        steps = np.maximum(powers - powers[:, None], 0)
        moves = choices * middles**steps * (1 / PIECES) ** powers[:, None]
        parts = np.einsum("aki,blj,ijn->abnkl", moves, moves, dense, optimize=True)
        middle = parts[..., 0, 0]
        reach = np.abs(parts).sum(axis=(3, 4)) - np.abs(middle)
        low, high = _others(sums, plain).range()
        return (middle - reach).min(axis=(0, 1)) + low, (middle + reach).max(axis=(0, 1)) + high


def _area(given: Zonotope) -> float:
    """Of the image of the inputs plus a zonotope of the other terms, by counting pixels."""
    dense, plain = _dense(given)
    grid = np.linspace(-1, 1, 2 * PIXELS)[:, None] ** np.arange(len(dense))
    points = np.einsum("ai,bj,ijn->abn", grid, grid, dense, optimize=True).reshape(-1, 2)
    points -= points.mean(axis=0)
    others = np.r_[given.generators[~plain], np.diag(given.rest)]
    lengths = np.linalg.norm(others, axis=1, keepdims=True) + 1e-300
    frame = np.linalg.eigh(np.cov(points.T) + (others / lengths).T @ others * lengths.sum())[1]
    points, others = points @ frame, others @ frame
    pixel = (np.abs(points).max(axis=0) + np.abs(others).sum(axis=0)) * 2.05 / PIXELS
    image = np.zeros((PIXELS, PIXELS))
    image[tuple(np.round(points / pixel).astype(int).T)] = 1
    angles = np.linspace(0, np.pi, 48, endpoint=False)
    normals, offsets = np.array([np.cos(angles), np.sin(angles)]), np.fft.fftfreq(PIXELS) * PIXELS
    places = np.stack(np.meshgrid(offsets, offsets, indexing="ij"), axis=2)
    shape = (np.abs(places @ normals) <= np.abs(others / pixel @ normals).sum(axis=0)).all(axis=2)
    covered = np.fft.irfft2(np.fft.rfft2(image) * np.fft.rfft2(shape)) > 0.5
    return float(covered.sum() * pixel.prod())


def _course(depth: int, seed: int, heuristic: str, by: str) -> Course:
    random = np.random.default_rng([depth, seed])
    shapes = pairwise([2, *[50] * (depth // 2 - 1), 2])
    network = Network(
        Layer(random.uniform(-1, 1, (m, n)), random.uniform(-1, 1, m), "sigmoid") for n, m in shapes
    )
    naive = heuristic == "naive"
    how = Refinement("all" if naive else heuristic, by, GENERATORS)
    abstraction = (_Splitting if naive else Abstraction)(network, False, how)
    box, known, course = Zonotope.around([0, 0], 1), dict[int, Range](), Course()
    seconds = 0.0
    for _ in range(ITERATIONS):
        started = time.process_time()
        image = abstraction.image(box, Factors(), {} if naive else known)
        more = abstraction.refine(random.uniform(-1, 1, 2), np.eye(2))
        seconds += time.process_time() - started
        course.append((seconds, min([_area(image), *(area for _, area in course)])))
        if not more:
            break
    course += course[-1:] * (ITERATIONS - len(course))
    return [(seconds, area / course[0][1]) for seconds, area in course]


def compare() -> list[list[dict[str, object]]]:
    ways = [(name, "layer") for name in (*HEURISTICS, "naive")]
    cases = [(depth, *way) for depth in DEPTHS for way in ways]
    cases += [(FIGURE_DEPTH, name, "neuron") for name in HEURISTICS if name != "all"]
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Times are of the processor.
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        started = {
            case: [pool.submit(_course, case[0], seed, *case[1:]) for seed in range(NETWORKS)]
            for case in cases
        }
        courses = {case: np.array([each.result() for each in own]) for case, own in started.items()}

    wins: list[dict[str, object]] = []
    for depth in DEPTHS:
        areas = np.array([courses[depth, *way][:, -1, 1] for way in ways])
        counts = (areas <= 1.02 * areas.min(axis=0)).sum(axis=1).tolist()  # Pixels allow no more.
        wins.append({"layers": depth} | {name: counts[k] for k, (name, _) in enumerate(ways)})

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="s", ylabel="area", xscale="log", yscale="log")
    ends: list[dict[str, object]] = []
    for (depth, name, by), course in courses.items():
        if depth == FIGURE_DEPTH:
            seconds, area = np.exp(np.log(course).mean(axis=0)).T
            colour, label = f"C{ways.index((name, 'layer'))}", name if by == "layer" else None
            axes.plot(seconds, area, ".-" if label else ":", color=colour, label=label)
            ends.append({"heuristic": name, "by": by, "area": area[-1], "seconds": seconds[-1]})
    axes.legend(title="dotted: by neuron")
    figure.savefig(work("smooth.png"), dpi=80)
    return [wins, ends]
