"""Benchmarks of dimfold beside its peers. Run them from the repository root.

python -m bench              the comparison table
python -m bench.latency      projector percentiles, Python threads, import time
python -m bench.spread       random shapes, dtypes and layouts beside scikit-learn
python -m bench.solvers      `auto` beside the named solvers
python -m bench.out_of_core  a mapped file larger than the memory allowed

DIMFOLD_BENCH_CACHE    folder for generated data and references (default: in the temp folder)
DIMFOLD_BENCH_FASHION  folder holding Fashion-MNIST's train-images-idx3-ubyte.gz
DIMFOLD_BENCH_SHRINK   divides the sizes, to check the harness itself
"""
