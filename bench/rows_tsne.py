from bench.row import Row

TSNE: list[Row] = []
