"""The data that is used when no file is named: scikit-learn's, standardised, and small enough to need no compiler."""

from typing import Any, NamedTuple


class Bundled(NamedTuple):
    frame: Any  # a DataFrame, with the target last
    description: str
    positive: str | None = None


def bundled(task: str) -> Bundled:
    from sklearn.datasets import load_diabetes, load_wine

    if task == "regression":
        patients = load_diabetes(as_frame=True, scaled=False).frame.rename(columns={"target": "progression"})
        return Bundled(_standard(patients[:300]), "scikit-learn's first 300 diabetes patients, standardised")
    wines = load_wine(as_frame=True)
    features, cultivars = _standard(wines.data), wines.target_names[wines.target]
    if task == "novelty":  # standardised among all the wines, so that the origin lies outside this cultivar
        return Bundled(features[cultivars == "class_0"], "scikit-learn's wines, standardised, one cultivar")
    return Bundled(features.assign(cultivar=cultivars), "scikit-learn's wines, standardised", "class_1")


def _standard(frame: Any) -> Any:
    return (frame - frame.mean()) / frame.std(ddof=0)
