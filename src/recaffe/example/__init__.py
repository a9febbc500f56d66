"""What `caffe example` writes: a module for each example, and the templates of its prototxts.

A module has `SUMMARY`, which ends the sentence "Wrote ...", and `files()`, the content of each file
by its path in the example's folder. It may have `databases()`, which gives the records of each LMDB
likewise. Both give the same bytes every time, so that an edit can be told from an earlier run.
"""
