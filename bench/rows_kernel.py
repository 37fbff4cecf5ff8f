from bench.row import Row

KERNEL_PCA: list[Row] = []
