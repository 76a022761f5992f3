"""The criteria, each a short file that turns measurements into a curve over k and a pick."""

from dkselect.criteria import calinski_harabasz, davies_bouldin, elbow, gap, silhouette
from dkselect.criteria.base import Criterion

CRITERIA = {
    "davies_bouldin": Criterion("Davies-Bouldin", "lower", davies_bouldin.curve, "lengths"),
    "calinski_harabasz": Criterion(
        "Calinski-Harabasz", "higher", calinski_harabasz.curve, "squares"
    ),
    "elbow": Criterion("Elbow", "higher", elbow.curve, "squares"),
    "silhouette": Criterion("Silhouette", "higher", silhouette.curve, "pairwise"),
    "gap": Criterion("Gap", "higher", gap.curve, "log_inertia"),
    "davies_bouldin_pairwise": Criterion(
        "Pairwise Davies-Bouldin", "lower", davies_bouldin.pairwise_curve, "pairwise"
    ),
}
