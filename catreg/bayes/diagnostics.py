"""Whether Markov chains agree, and how many independent draws they are worth."""

import numpy as np
import pandas as pd
from scipy import fft, special, stats

from catreg.arrays import Floats

_BLOCK = 128  # quantities at a time, to bound the memory


def diagnose(draws: Floats) -> pd.DataFrame:
    """``r_hat`` and ``ess`` for each quantity, from draws by step, chain and quantity.

    Chains are split in half and replaced by normal scores. Each figure is the worse of two: that
    for the draws, which shows their centre, and that for their distances from the median.
    """
    half = len(draws) // 2
    figures = []
    for start in range(0, draws.shape[2], _BLOCK):
        block = draws[: 2 * half, :, start : start + _BLOCK].T
        halves = block.reshape(len(block), -1, half)
        distances = abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
        r_hat, ess = zip(*(_mixing(_normal_scores(x)) for x in (halves, distances)))
        figures.append(np.column_stack([np.maximum(*r_hat), np.minimum(*ess)]))
    return pd.DataFrame(np.concatenate(figures), columns=["r_hat", "ess"])


def _normal_scores(chains: Floats) -> Floats:
    ranks = stats.rankdata(chains.reshape(len(chains), -1), axis=1)
    return special.ndtri((ranks - 0.375) / (ranks.shape[1] + 0.25)).reshape(chains.shape)


def _mixing(chains: Floats) -> tuple[Floats, Floats]:
    """R-hat and the effective sample size, from values by quantity, chain and step."""
    quantities, count, length = chains.shape
    means = chains.mean(axis=2)
    size = fft.next_fast_len(2 * length, real=True)
    power = (abs(fft.rfft(chains - means[..., None], size)) ** 2).mean(axis=1)
    autocovariance = fft.irfft(power, size)[:, : length // 2 * 2] / length
    within = autocovariance[:, :1] * length / (length - 1)
    overall = autocovariance[:, :1] + means.var(axis=1, ddof=1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):  # a chain that never moved gives NaN
        correlation = 1 - (within - autocovariance) / overall
        r_hat = np.sqrt(overall / within)[:, 0]
    # Sums of adjacent lags are positive and falling in theory; past that point they are noise.
    pairs = np.minimum.accumulate(correlation.reshape(quantities, -1, 2).sum(axis=2), axis=1)
    time = 2 * pairs.clip(0).sum(axis=1) - 1
    return r_hat, count * length / np.maximum(time, 1 / np.log10(count * length))
