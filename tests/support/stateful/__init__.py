"""A stateful property test: random nets, random things that scripts do to them, and an oracle.

| Module                             | Job                                                   |
|------------------------------------|-------------------------------------------------------|
| `specs`, `contents`                | Definitions, and the numbers that actions write       |
| `drafts`, `nets`                   | The random choice of a net                            |
| `oracle`                           | What should happen, in float64, without this project  |
| `subject`, `python_layers`         | What does happen, through the public `caffe`          |
| `interrupts`                       | A KeyboardInterrupt at a chosen line                  |
| `trial`                            | The two side by side, and their comparison            |
| `actions`, `training`, `inference` | What scripts do to a net, a solver and a `dnn` net    |
| `sequences`                        | One seed                                              |
| `worker`, `runner`                 | Many seeds, in processes that may crash               |

Caffe 1.0 runs all but `runner` and `__main__` too, so they keep to Python 3.6 and NumPy 1.19.
"""
