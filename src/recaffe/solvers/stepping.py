"""One step of a solver: its passes, the exchange of gradients, and the update."""

import math
from collections.abc import Callable
from typing import NamedTuple

from recaffe import log
from recaffe.net.updates import Updating
from recaffe.schedule.attributes import Rule, Settings
from recaffe.solvers import policies
from recaffe.solvers.divergence import stopping_error
from recaffe.solvers.local_rates import local_rate
from recaffe.solvers.optimizer import StepFunction
from recaffe.solvers.scores import output_loss
from recaffe.solvers.training import Training

_STATUS = {"multistep": "MultiStep Status", "plateau": "Plateau Status"}


class Methods(NamedTuple):
    """What a solver's class contributes. It is made for each call, as it refers to the solver."""

    rule: Rule
    #: Raises if the fields do not allow an update.
    check: Callable[[], None]
    adjusted: Callable[[Settings], Settings]
    #: None unless a subclass has its own.
    compute_step: StepFunction | None
    apply_update: Callable[[], None]
    has_own_update: bool
    snapshot: Callable[[], None]


def take_step(training: Training, methods: Methods) -> None:
    """Unless something has to see the gradients first, the update is in the same schedule."""
    state, monitor, exchange = training.state, training.monitor, training.exchange
    network, param = state.train, state.definition.param
    for on_start in training.on_start:
        on_start()
    displays = state.is_due(param.display) and state.is_root
    if param.debug_info:
        network.debug_info = displays
    may_wait = displays or (param.snapshot > 0 and (state.iteration + 1) % param.snapshot == 0)
    # User code may change the fields or the gradients; without it, one check is enough.
    is_watched = bool(training.on_start or training.on_gradients_ready) or methods.has_own_update
    is_joined = not (is_watched or exchange or network.hooks or network.debug_info)
    is_joined &= methods.compute_step is None
    is_joined &= not (param.larc or param.local_lr_auto or param.disabled_update)
    # Whether a plateau ends in this step depends on this step's loss.
    is_joined &= param.lr_policy != "plateau" or policies.count_drops(state) == state.drops

    passes, update = param.iter_size, None
    for index in range(passes - 1):
        network.step(adds_loss=index > 0)
    if exchange is not None:
        exchange.begin()
    guarded = param.stop_on_nan or monitor.looks(may_wait)
    if is_joined:
        update = _updating(
            training, methods, _settings(training, methods)._replace(guarded=guarded)
        )
    loss = network.step(update, adds_loss=passes > 1)
    is_updated = is_joined and not (guarded and not math.isfinite(loss))
    loss = loss if passes == 1 else loss / passes
    fault = monitor.fault(float(loss)) if param.stop_on_nan else None
    if fault is None:
        monitor.record(loss, state.iteration, may_wait)
        if displays and log.enabled():
            monitor.display(state.iteration, param.display)
    if exchange is not None:
        exchange.finish()
    if param.stop_on_nan:
        stop_together(training, fault)
    if param.lr_policy == "plateau":  # All workers must see one loss, to drop together.
        agreed = float(loss) if exchange is None else exchange.team.mean_of(float(loss))
        state.plateau.observe(agreed, state.iteration, param.average_loss)
    state.loss = state.iteration, loss
    for on_gradients_ready in training.on_gradients_ready:
        on_gradients_ready()
    if is_watched:
        methods.apply_update()
    else:
        _finish_step(training, methods, is_updated)


def apply_update(training: Training, methods: Methods) -> None:
    """The update alone, for a callback's step or one whose passes a script has run."""
    state, param = training.state, training.state.definition.param
    methods.check()
    if state.loss[0] != state.iteration:
        loss = float(state.train.backend.read_scalar(state.train.scheduler.loss))
        if param.stop_on_nan and (fault := training.monitor.fault(loss)):
            raise stopping_error(state, fault)
        state.loss = state.iteration, loss
    if param.lr_policy == "plateau" and state.plateau.seen != state.iteration:
        state.plateau.observe(output_loss(state.train), state.iteration, param.average_loss)
    training.start()
    _finish_step(training, methods, is_updated=False)


def stop_together(training: Training, fault: str | None) -> None:
    """Raise in every worker if one of them has found a fault."""
    if training.team is not None and training.team.any_of(fault is not None)[0]:
        fault = fault or "Another worker's numbers are not finite."
    if fault is not None:
        raise stopping_error(training.state, fault)


def _settings(training: Training, methods: Methods) -> Settings:
    """The numbers of the next update."""
    settings = policies.update_settings(training.state, training.state.train.lean)
    return methods.adjusted(settings) if methods.compute_step is None else settings


def _updating(training: Training, methods: Methods, settings: Settings) -> Updating:
    state = training.state
    averaging = state.average.averaging(state.definition.param)
    return state.optimizer.updating(methods.rule, settings, averaging)


def _finish_step(training: Training, methods: Methods, is_updated: bool) -> None:
    """Update the parameters unless the step's schedule has, log that, and count the step."""
    state, param = training.state, training.state.definition.param
    drops, rate = policies.count_drops(state), policies.learning_rate(state)
    if drops != state.drops and param.lr_policy in _STATUS:
        state.log(f"{_STATUS[param.lr_policy]}: Iteration {state.iteration}, step = {drops}")
    if state.is_due(param.display):
        state.log(f"Iteration {state.iteration}, lr = {rate:g}")
    if is_updated:
        state.optimizer.log_clipping(param.clip_gradients)
    elif not param.disabled_update:
        _update(training, methods, _settings(training, methods))
    if not param.disabled_update:
        _count_average(training)
    iteration = state.iteration
    state.measurements.add_step(iteration, state.loss[1], rate)
    state.loss = None, 0.0
    is_event = drops != state.drops and param.lr_policy == "plateau"
    event = iteration if is_event else state.plateau.last_event
    state.iteration, state.drops, state.plateau.last_event = iteration + 1, drops, event
    training.logs.add_step(iteration)


def _update(training: Training, methods: Methods, settings: Settings) -> None:
    state, param = training.state, training.state.definition.param
    rate = local_rate(param, settings)
    if methods.compute_step is None and rate is None:
        state.train.update(_updating(training, methods, settings))
        state.optimizer.log_clipping(settings.clip)
        return
    state.optimizer.apply_function(settings, methods.compute_step, rate)
    if (averaging := state.average.averaging(param)) is not None:
        state.train.update(state.optimizer.only(averaging))


def _count_average(training: Training) -> None:
    """The test nets change over as soon as there is an average, or no longer one."""
    state, average = training.state, training.state.average
    is_on = bool(state.definition.param.ema_decay)
    had_steps, average.steps = bool(average.steps), (average.steps + 1) * is_on
    if had_steps != is_on:
        for network in state.tests:
            average.share_with(network)
