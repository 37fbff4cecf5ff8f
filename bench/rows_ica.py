from bench.row import Row

ICA_AND_CCA: list[Row] = []
