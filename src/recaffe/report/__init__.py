"""Showing a net or a run to people: `explain`, `draw` and `plot`.

`survey` builds a net for its shapes alone. `facts` and `concerns` read off what the construction
did, `text` words it, and `explanation` joins those. `drawing` makes a picture, which `graphviz`
renders. `logs` reads training logs, and `curves` plots them.
"""
