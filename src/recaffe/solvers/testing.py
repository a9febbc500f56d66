"""Running a solver's test nets, and what follows from their scores."""

from collections.abc import Callable

from recaffe import log
from recaffe.errors import Error
from recaffe.solvers.best import Watch, find_watch
from recaffe.solvers.fields import naming_the_file
from recaffe.solvers.history import decode_scores, encode_scores
from recaffe.solvers.scores import Outputs, Scores, without_large
from recaffe.solvers.state import TrainingState
from recaffe.solvers.team import Team
from recaffe.solvers.training import Training


def run_tests(
    state: TrainingState, computes: bool, may_go_on: Callable[[], bool]
) -> list[Outputs] | None:
    """Log and return the scores. None if `may_go_on`, asked before each batch, stopped it."""
    param, logs = state.definition.param, computes and state.is_root and log.enabled()
    results = []
    for index, network in enumerate(state.tests):
        if logs:
            log.info(f"Iteration {state.iteration}, Testing net (#{index})")
        state.average.share_with(network)
        scores = Scores(network, param)
        # The other workers go round this loop too, so a long test is not taken for a death.
        for _ in range(param.test_iter[index]):
            if not may_go_on():
                if logs:
                    log.info("Test interrupted.")
                return None
            if computes:
                scores.add(network.forward())
        results.append(scores.outputs())
        if logs:
            if param.test_compute_loss:
                log.info(f"Test loss: {scores.loss:g}")
            for line in scores.class_lines() if param.show_per_class_result else ():
                log.info(line)
            for number, line in enumerate(scores.lines()):
                log.info(f"    Test net output #{number}: {line}")
    return results


def shared_scores(scores: list[Outputs], team: Team) -> list[Outputs]:
    """Rank 0's, for every worker."""
    own = encode_scores(list(map(without_large, scores))) if team.rank == 0 else None
    roots = team.gather(own)[0]
    return scores if team.rank == 0 else decode_scores(roots)


def count_test(training: Training, scores: list[Outputs], team: Team | None) -> None:
    """Put a test in the history and the logs, keep its weights if it is the best so far, and ask
    for a stop if the patience has run out. With a `team`, every worker must call this."""
    state, checkpoints = training.state, training.checkpoints
    replaces = state.measurements.add_test(state.iteration, scores)
    training.logs.add_test(replaces)
    watch = watch_of(state)
    # A solver that is made only to score some weights must leave its run's files alone.
    if watch is None or not (state.iteration or training.has_started):
        return
    score = watch.score(state.measurements.tests[-1])
    if score is None:
        raise Error(f"best_score {watch.name!r} must be one number, but has grown to several.")
    is_best = state.is_root and checkpoints.best.is_beaten(watch, score)
    if is_best if team is None else team.any_of(is_best)[0]:
        with checkpoints.gathered(team):
            if state.is_root:
                checkpoints.save_best(watch, score)
    training.requests.patience = is_out_of_patience(state)


def watch_of(state: TrainingState) -> Watch | None:
    with naming_the_file(state.definition):
        return find_watch(state.definition.param, state.tests)


def is_out_of_patience(state: TrainingState) -> bool:
    """It follows from the history, so a resumed run knows it too. Rank 0 decides."""
    param, watch = state.definition.param, watch_of(state)
    if watch is None or not (param.early_stop_patience and state.is_root):
        return False
    misses = watch.misses(state.measurements.tests, param.early_stop_min_delta)
    return misses >= param.early_stop_patience
