"""A small configuration of every estimator, and data that suits them all."""

import numpy as np

import dimfold
from helpers import LINEAR_MODELS, decaying, noise

MODELS = {
    **LINEAR_MODELS,
    "zca": lambda: dimfold.PCA(5, whiten="zca"),
    "kernel": lambda: dimfold.KernelPCA(3, kernel="rbf", fit_inverse_transform=True),
    "landmarks": lambda: dimfold.KernelPCA(3, kernel="rbf", n_landmarks=20, random_state=0),
    "ica": lambda: dimfold.FastICA(3, random_state=0, max_iter=20),
    "cca": lambda: dimfold.CCA(2),
    "nmf": lambda: dimfold.NMF(3, random_state=0, max_iter=20),
    "tsne": lambda: dimfold.TSNE(perplexity=5, max_iter=250, random_state=0),
    "autoencoder": lambda: dimfold.Autoencoder(3, hidden=(8,), max_epochs=3, random_state=0),
}


def sample(dtype="float64"):
    return np.abs(decaying(60, 8, dtype))


def fitted(name, X, model=None):
    return (model or MODELS[name]()).fit(X, noise(X.shape[0], 3, seed=9))  # only CCA reads y


def scores(name, X):
    return fitted(name, X).transform(X)
