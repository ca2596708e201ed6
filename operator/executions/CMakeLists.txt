weir_library(executions PUBLIC weir_scaling PRIVATE re2)
