from dataclasses import dataclass


@dataclass
class Advice:
    k: int
    confidence: str
    reason: str


def recommend(runtime, coreset, scaling, evidence, ks):
    recommend.last = (coreset, evidence)
    return Advice(min(evidence.clusters), "none", "")
