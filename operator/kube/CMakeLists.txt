weir_library(kube PUBLIC weir_base)
