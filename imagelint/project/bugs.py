"""Says in one line what an unexpected exception was."""


def internal_error(error: Exception) -> str:
    """One line that says where, for a bug report."""
    frame = error.__traceback__
    while frame and frame.tb_next:
        frame = frame.tb_next
    where = f" in {frame.tb_frame.f_globals.get('__name__')}, line {frame.tb_lineno}" if frame else ""
    return f"internal error{where}: {type(error).__name__}: {error}; this is a bug in imagelint, please report it"
