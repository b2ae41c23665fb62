"""Regions of an unlabelled frame that can stand in for classes, as the IPE paper finds them."""

import numpy as np
import torch
from sklearn.cluster import spectral_clustering
from sklearn.metrics import calinski_harabasz_score
from torch import Tensor
from torch.nn import functional as F

from spino_ros.core.resize import resize_image, token_grid

CLUSTERS, CENTRAL = (3, 4, 5), 2
CRF_PIXELS, CRF_STEPS = 4000, 5  # every pixel is compared with every other
CRF_REACH, CRF_COLOR, CRF_PULL = 5.0, 13.0, 4.0  # pixels, levels, and logits


def central_regions(rgb: np.ndarray, features: Tensor) -> np.ndarray:
    """A small uint8 map, with 1 and 2 on the two most central clusters.

    `features` is (rows, columns, channels).
    """
    regions = refine(rgb, cluster(features))
    offsets = np.indices(regions.shape).T + 0.5 - np.divide(regions.shape, 2)
    distance = np.linalg.norm(offsets, axis=2).T
    central = sorted(np.unique(regions), key=lambda number: distance[regions == number].mean())
    table = np.zeros(max(CLUSTERS), np.uint8)
    table[central[:CENTRAL]] = np.arange(1, len(central[:CENTRAL]) + 1)
    return table[regions]


def cluster(features: Tensor) -> np.ndarray:
    """(rows, columns): the spectral clustering with the best Calinski-Harabasz score."""
    tokens = F.normalize(features.flatten(0, 1).float()).numpy()
    affinity = (tokens @ tokens.T).clip(1e-3).astype(float)
    choices = [
        spectral_clustering(affinity, n_clusters=count, assign_labels="cluster_qr", random_state=0)
        for count in CLUSTERS
        if count < len(tokens)
    ]
    best = max(choices, key=lambda choice: calinski_harabasz_score(tokens, choice))
    return best.reshape(features.shape[:2])


def refine(rgb: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Mean-field steps of a dense CRF, which move the clusters' borders to the picture's edges."""
    size = token_grid((rgb.shape[0], rgb.shape[1]), CRF_PIXELS)
    votes = F.one_hot(torch.tensor(clusters).long()).permute(2, 0, 1)[None].float()
    unary = (F.interpolate(votes, size, mode="bilinear")[0].flatten(1).T + 0.15).log()
    places, colors = np.indices(size).transpose(1, 2, 0), resize_image(rgb, size)
    points = torch.tensor(np.dstack([places / CRF_REACH, colors / CRF_COLOR])).flatten(0, 1).float()
    kernel = torch.cdist(points, points).square_().mul_(-0.5).clamp_(min=-30).softmax(1)
    logits = unary
    for _ in range(CRF_STEPS):
        logits = unary + CRF_PULL * kernel @ logits.softmax(1)
    return logits.argmax(1).reshape(size).numpy()
