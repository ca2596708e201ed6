find_package(prometheus-cpp REQUIRED)

weir_library(controllers
  PUBLIC weir_base
  PRIVATE weir_decision weir_kube weir_scalers prometheus-cpp::core civetweb)
target_compile_definitions(weir_controllers PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
