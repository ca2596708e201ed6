weir_library(check PUBLIC weir_api PRIVATE weir_scalers weir_scaling weir_steering re2)

# The schemas are compiled in, so that whatever is added to crds/ is checked with no further code.
function(weir_embed output)
  set(literals "")
  foreach(file IN LISTS ARGN)
    file(READ ${file} text)
    string(APPEND literals "R\"embedded(${text})embedded\",\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "@literals@" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
endfunction()

file(GLOB definitions CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/crds/*.yaml)
weir_embed(definitions.inc ${definitions})
weir_embed(kubernetes_types.inc ${CMAKE_CURRENT_SOURCE_DIR}/kubernetes_types.json)
target_include_directories(weir_check PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
