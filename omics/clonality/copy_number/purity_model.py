"""How purity and ploidy turn copy numbers into depth ratios and allele frequencies, and how well each pair fits.

The two equations are those of Favero et al. (Annals of Oncology 2015). A segment's state is summed out under a prior
that favours few events, before or after a doubling of the genome. It may also fit no state, as a subclonal one does;
but no mixture of clones has less of an allele than the normal cells alone bring.
"""

from dataclasses import dataclass, replace

import numpy as np

FREQUENCIES = np.linspace(0, 0.5, 201)
_MOST_READS = 250
_DISPERSIONS = (0.0005, 0.002, 0.005, 0.01, 0.02, 0.04)
_READ_ERROR = 0.005
_FALSE_HETS = 0.02
_MOST_BIAS = 0.05
# How far a clonal segment may stray from the model, however many reads it has. Depth drifts more in some samples.
RATIO_TOLERANCES, _FREQUENCY_TOLERANCE = (0.02, 0.04, 0.08), 0.01
_EVENT_COST = 1.0
_DELETION_COST = 3.0
_UNEXPLAINED = 0.15  # The share of segments that fit no state. Their ratios spread over a range of about 1.
_IMPOSSIBLE = 1e-4  # The share of those that no mixture of clones explains.
_EXPLAINED_DENSITY = 0.5


@dataclass(frozen=True)
class Evidence:
    """What is known of each segment.

    Attributes
    ----------
    ratio, ratio_error
        The depth ratio and its standard error.
    frequency
        The likelihood of each of `FREQUENCIES` for the rarer allele, relative to their mean.
    normal_cn
        The copy number in normal cells.
    """

    ratio: np.ndarray
    ratio_error: np.ndarray
    frequency: np.ndarray
    normal_cn: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Evidence":
        return Evidence(*(values[rows] for values in vars(self).values()))

    def drifting(self, tolerance: float) -> "Evidence":
        """Add an error to each depth ratio, in proportion to it."""
        return replace(self, ratio_error=np.hypot(self.ratio_error, tolerance * self.ratio.clip(0.5)))


def frequency_log_likelihood(segment: np.ndarray, minor: np.ndarray, reads: np.ndarray, segments: int) -> np.ndarray:
    """Return each segment's log likelihood of `FREQUENCIES`, from its heterozygous sites of unknown phase.

    Counts are beta-binomial, with the dispersion that fits the sample best.
    """
    depth = np.minimum(reads, _MOST_READS).astype(np.int64)
    count = np.rint(minor * (depth / reads)).astype(np.int64)
    kinds, kind = np.unique(depth * (_MOST_READS + 1) + count, return_inverse=True)
    sites = np.zeros((segments, len(kinds)), np.float32)
    np.add.at(sites, (segment, kind), 1)
    depth, count = np.divmod(kinds, _MOST_READS + 1)
    share = FREQUENCIES.clip(_READ_ERROR)

    def rising(start: np.ndarray) -> np.ndarray:
        return np.pad(np.log(start + np.arange(_MOST_READS)[:, None]).cumsum(axis=0), ((1, 0), (0, 0)))

    factorial = rising(np.ones(1))
    choose = factorial[depth] - factorial[count] - factorial[depth - count]
    fits = []
    for dispersion in _DISPERSIONS:
        rare, common, both = (rising(part / dispersion) for part in (share, 1 - share, np.ones(1)))
        phases = [np.exp(choose + rare[k] + common[depth - k] - both[depth]) for k in (count, depth - count)]
        density = (1 - _FALSE_HETS) * (phases[0] + phases[1]) / 2 + _FALSE_HETS / (depth[:, None] + 1)
        fits.append(sites @ np.log(density).astype(np.float32))
    return max(fits, key=lambda fit: fit.max(axis=1).sum()).astype(float)


def frequency_evidence(log_likelihood: np.ndarray, ratio: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Turn log likelihoods into the `Evidence` of frequency, which allows for the model's own error.

    Capture and alignment favour the reference allele, so real segments that are balanced lie a little below one
    half. That bias is read off the fifth of the genome, by depth ratio, that is nearest to balance. The commonest
    small imbalance would not do: at low purity it is that of the lost or gained chromosomes.
    """
    kernel = _student((FREQUENCIES[:, None] - FREQUENCIES) / _FREQUENCY_TOLERANCE)
    blurred = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True)) @ (kernel / kernel.sum(axis=0))
    blurred /= blurred.mean(axis=1, keepdims=True)
    imbalance = 0.5 - FREQUENCIES
    order = np.argsort(ratio)
    fifths = np.split(order, np.searchsorted(length[order].cumsum(), length.sum() * np.arange(1, 5) / 5))
    peaks = [imbalance[(length[rows] @ np.log1p(blurred[rows])).argmax()] for rows in fifths]
    bias = min(*peaks, _MOST_BIAS)
    apparent = np.rint((0.5 - np.hypot(imbalance, bias)).clip(0) / FREQUENCIES[1]).astype(int)
    return (blurred + blurred[:, apparent]) / 2


def score_grid(
    evidence: Evidence, weights: np.ndarray, purities: np.ndarray, ploidies: np.ndarray, most_copies: int = 8
) -> np.ndarray:
    """Return the log likelihood of each purity and ploidy. Ploidy here is the copy number at a depth ratio of 1."""
    total, minor = _states(most_copies)
    priors = np.array([_prior(total, minor, copies) for copies in (1, 2)])
    by_total = (priors[:, :, None] * (total[:, None] == np.arange(most_copies + 1))).astype(np.float32)
    scores = np.empty((len(purities), len(ploidies)))
    at_least = np.maximum.accumulate(evidence.frequency[:, ::-1], axis=1)[:, ::-1]
    at_least = np.pad(at_least / at_least[:, :1], ((0, 0), (0, 1))) + _IMPOSSIBLE
    highest_ratio = (evidence.ratio + 3 * evidence.ratio_error)[:, None]
    for row, purity in enumerate(purities):
        lowest = (1 - purity) / (highest_ratio * (purity * ploidies + 2 * (1 - purity)))  # Of the rarer allele.
        possible = np.take_along_axis(at_least, FREQUENCIES.searchsorted(lowest), axis=1)
        alleles = _frequency_density(evidence, purity, total, minor).astype(np.float32) @ by_total
        depth = _ratio_density(evidence, purity, ploidies[:, None, None], np.arange(most_copies + 1))
        explained = depth.transpose(1, 0, 2) @ alleles.transpose(1, 2, 0)  # By segment, ploidy and doubling.
        density = (1 - _UNEXPLAINED) * explained + _UNEXPLAINED * possible[:, :, None]
        scores[row] = np.logaddexp(*np.tensordot(weights, np.log(density), 1).T)
    return scores


def best_states(evidence: Evidence, purity: float, ploidy: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each segment's most likely major and minor copy number, and whether that explains it."""
    unit = purity * ploidy + 2 * (1 - purity)
    nearest = np.rint((evidence.ratio * unit / 2 - (1 - purity)) * evidence.normal_cn / purity).astype(int)
    major, minor, fits = np.zeros((3, len(nearest)), int)
    for row in range(len(nearest)):
        one = evidence[np.array([row])]
        totals = range(max(nearest[row] - 1, 0), max(nearest[row], 0) + 2)
        states = [(n, b) for n in totals for b in range(min(n // 2, 50) + 1 if one.normal_cn[0] == 2 else 1)]
        total, rarer = np.array(states).T
        density = _frequency_density(one, purity, total, rarer) * _ratio_density(one, purity, ploidy, total)
        # Where the data cannot tell states apart, as without heterozygous sites, the balanced one is taken.
        best = (density[0] * np.exp(-0.1 * _EVENT_COST * (total - 2 * rarer))).argmax()
        major[row], minor[row] = total[best] - rarer[best], rarer[best]
        fits[row] = density[0, best] > _EXPLAINED_DENSITY
    return major, minor, fits.astype(bool)


def _states(most_copies: int) -> np.ndarray:
    return np.array([(total, minor) for total in range(most_copies + 1) for minor in range(total // 2 + 1)]).T


def _prior(total: np.ndarray, minor: np.ndarray, copies: int) -> np.ndarray:
    """Return each state's probability, when each allele starts with so many copies."""
    events = abs(total - minor - copies) + abs(minor - copies)
    weights = np.exp(-_EVENT_COST * events - _DELETION_COST * (total == 0))
    return weights / weights.sum()


def _frequency_density(evidence: Evidence, purity: float, total: np.ndarray, minor: np.ndarray) -> np.ndarray:
    normal = max(1 - purity, 1e-6)
    frequency = (purity * minor + normal) / (purity * total + 2 * normal)
    return evidence.frequency[:, np.rint(frequency / FREQUENCIES[1]).astype(int)]


def _ratio_density(evidence: Evidence, purity: float, ploidy: float | np.ndarray, total: np.ndarray) -> np.ndarray:
    ratio, error, normal_cn = (
        values[:, None].astype(np.float32) for values in (evidence.ratio, evidence.ratio_error, evidence.normal_cn)
    )
    expected = (purity * total / normal_cn + 1 - purity).astype(np.float32) / np.float32(
        purity * ploidy / 2 + 1 - purity
    )
    return _student((expected - ratio) / error) / error


def _student(z: np.ndarray) -> np.ndarray:
    """Return Student's density with five degrees of freedom."""
    base = 1 + z * z / 5
    return 0.3796 / (base * base * base)
