"""The plugin's flags, and what it tells Snakemake about itself."""

from dataclasses import dataclass, field
from typing import Optional

from snakemake_interface_executor_plugins.settings import CommonSettings, ExecutorSettingsBase


@dataclass
class ExecutorSettings(ExecutorSettingsBase):
    """Snakemake reads the annotations, and understands `Optional` but not `| None`."""

    namespace: Optional[str] = field(
        default=None,
        metadata={
            "help": "The namespace of the workloads. By default QUEUEING_NAMESPACE, or the token's.",
            "env_var": True,
        },
    )
    queue: Optional[str] = field(
        default=None,
        metadata={"help": "The LocalQueue of rules without the resource queueing_queue.", "env_var": True},
    )
    priority: Optional[int] = field(
        default=None, metadata={"help": "The priority of rules that name neither a priority nor a priority class."}
    )
    gpu_resource: str = field(
        default="nvidia.com/gpu", metadata={"help": "The resource that a rule's gpu is requested as."}
    )
    log_lines: int = field(default=50, metadata={"help": "How many lines of a failed job's output are shown."})


common_settings = CommonSettings(
    non_local_exec=True,
    implies_no_shared_fs=False,
    job_deploy_sources=True,
    # Variables go in the workload's `env`, where no shell reads them.
    pass_envvar_declarations_to_cmd=False,
    auto_deploy_default_storage_provider=False,
)
