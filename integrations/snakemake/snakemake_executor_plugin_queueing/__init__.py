"""`snakemake --executor queueing`. Snakemake finds the plugin by this package's name, and reads these three names."""

from snakemake_executor_plugin_queueing.executor import Executor
from snakemake_executor_plugin_queueing.settings import ExecutorSettings, common_settings

__all__ = ["Executor", "ExecutorSettings", "common_settings"]
