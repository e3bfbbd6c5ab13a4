"""Imported by the fork server alone, so that every job's process inherits the JSON log.

A process whose server dies while starting it prints a traceback before any code of the job has run.
"""

from evenkeel.app.logs import log_as_json, stderr_as_log

log_as_json(())
stderr_as_log().__enter__()
