weir_library(steering PUBLIC weir_api weir_placement PRIVATE cctz)
