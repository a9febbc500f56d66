"""Running a solver's test nets, and logging their scores."""

from collections.abc import Callable

from recaffe import log
from recaffe.solvers.scores import Scores
from recaffe.solvers.state import TrainingState


def run_tests(state: TrainingState, is_root: bool, may_go_on: Callable[[], bool]) -> bool:
    """False if `may_go_on`, which is asked before each batch, stopped it."""
    param, logs = state.definition.param, is_root and log.enabled()
    for index, network in enumerate(state.tests):
        if logs:
            log.info(f"Iteration {state.iteration}, Testing net (#{index})")
        network.share_weights(state.train)
        scores = Scores(network, param)
        # The other workers go round this loop too, so a long test is not taken for a death.
        for _ in range(param.test_iter[index]):
            if not may_go_on():
                if logs:
                    log.info("Test interrupted.")
                return False
            if is_root:
                scores.add(network.forward())
        if logs:
            if param.test_compute_loss:
                log.info(f"Test loss: {scores.loss:g}")
            for line in scores.class_lines() if param.show_per_class_result else ():
                log.info(line)
            for number, line in enumerate(scores.lines()):
                log.info(f"    Test net output #{number}: {line}")
    return True
