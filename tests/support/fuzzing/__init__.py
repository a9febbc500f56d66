"""Seeded mutation of valid inputs. Each case must give a result or a `caffe.Error`.

    PYTHONPATH=tests python -m support.fuzzing --cases 100000
    PYTHONPATH=tests python -m support.fuzzing --show 1234

A case is determined by its number, so a fault can be replayed alone with `--show`.
"""
