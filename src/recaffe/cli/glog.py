"""glog's flags, which every Caffe program takes and old scripts pass."""

from recaffe.cli.flags import Flag

_SWITCHES = """
    alsologtostderr colorlogtostderr colorlogtostdout drop_log_memory log_file_header log_prefix
    log_utc_time log_year_in_prefix logtostderr logtostdout stop_logging_if_full_disk
    symbolize_stacktrace timestamp_in_logfile_name
"""
_NUMBERS = "logbuflevel logbufsecs logcleansecs logemaillevel max_log_size v"
_TEXTS = "alsologtoemail log_backtrace_at log_link logfile_mode logmailer stderrthreshold vmodule"

#: The log always goes to stderr, a line at a time, so only the first two do anything.
GLOG_FLAGS = [
    Flag("minloglevel", "the lowest level that is logged", type=int),
    Flag("log_dir", "a folder that gets a copy of the log"),
    *(
        Flag(name, "accepted and ignored", type=kind)
        for kind, names in ((bool, _SWITCHES), (int, _NUMBERS), (str, _TEXTS))
        for name in names.split()
    ),
]
