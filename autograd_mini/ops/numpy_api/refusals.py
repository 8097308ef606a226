"""The functions of NumPy's that have no derivative here, and what to write instead."""

from typing import Any

from autograd_mini.core.tensor import OWN_OP

INSTEAD = {
    "histogram histogram2d histogramdd histogram_bin_edges": "Count the .detach() of the samples, "
    "or use np.bincount(np.digitize(x, edges), weights)",
    "intersect1d setdiff1d setxor1d union1d": "Select with x[np.isin(x, y)] and np.unique",
    "unique_all unique_counts unique_inverse unique_values": "Use np.unique",
    "poly polyadd polysub polymul polydiv polyint polyder": "Use np.pad and np.convolve",
    "roots": "Use np.linalg.eigvals of the companion matrix",
    "polyfit": "Use np.linalg.lstsq(np.vander(x, degree + 1), y)",
    "apply_over_axes": "Pass a tuple of axes to the reduction",
    "piecewise": "Use np.select",
    "sort_complex": "Use np.sort",
    "trim_zeros": "Slice by np.flatnonzero(x)",
    "ldexp": "Multiply by 2.0**n",
    "i0": "Use scipy.special.i0",
    "frexp nextafter spacing": "These work on a number's bits",
}
REFUSED = {name: remedy for names, remedy in INSTEAD.items() for name in names.split()}


def remedy(function: Any) -> str:
    ufunc = getattr(function, "__self__", None)  # of a ufunc's method
    return REFUSED.get((ufunc or function).__name__, OWN_OP)
