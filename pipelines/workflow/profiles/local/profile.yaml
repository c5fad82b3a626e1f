# One machine or container: all its cores, and no more jobs at a time than fit in its memory.
__use_yte__: true
__definitions__:
  - from omics.core.parallel import count_cores
  - from pipelines.workflow.machine import memory_mb
cores: ?count_cores()
resources:
  mem_mb: ?memory_mb()
