from bench.row import Row

AUTOENCODER: list[Row] = []
