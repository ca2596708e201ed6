cmake_minimum_required(VERSION 3.25)
project(weir VERSION 0.1.0 LANGUAGES C CXX)

include(cmake/Toolchain.cmake)
include(cmake/Targets.cmake)

# Each folder may include only those above it.
add_subdirectory(base)
add_subdirectory(scalers)
add_subdirectory(operator/model)
add_subdirectory(operator/kube)
add_subdirectory(operator/api)
add_subdirectory(operator/scaling)
add_subdirectory(operator/placement)
add_subdirectory(operator/executions)
add_subdirectory(operator/decision)
add_subdirectory(operator/controllers)
add_subdirectory(operator/cli)

option(WEIR_TESTS "Build the tests" ON)
if(WEIR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
