"""From a folder of pictures and a trained classifier to a classifier of those pictures.

`preparing` writes a folder of ordinary files, `layout` names them, and `results` adds the model and
its scores once the solver has run. `classifying` runs such a model.
"""
