from bench.row import Row

NMF: list[Row] = []
