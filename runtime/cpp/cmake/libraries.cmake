# The static and the shared library, from the same objects.
set(objects
  $<TARGET_OBJECTS:ouro_checker> $<TARGET_OBJECTS:ouro_inference> $<TARGET_OBJECTS:ouro_structures>)
add_library(ouroboros STATIC ${objects})
add_library(ouroboros_shared SHARED ${objects})
add_library(ouroboros::ouroboros ALIAS ouroboros)
add_library(ouroboros::shared ALIAS ouroboros_shared)

set(system_libraries ${CMAKE_THREAD_LIBS_INIT} ${CMAKE_DL_LIBS})
foreach(target ouroboros ouroboros_shared)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
  target_link_libraries(${target} PRIVATE ${system_libraries})
endforeach()

if(APPLE)
  set(drop_unused -Wl,-dead_strip)
else()
  set(drop_unused -Wl,--gc-sections)
endif()
target_link_options(ouroboros INTERFACE ${drop_unused})
target_link_options(ouroboros_shared PRIVATE ${drop_unused})

# SOVERSION changes only when a program built against an earlier header would break.
set_target_properties(ouroboros_shared PROPERTIES
  OUTPUT_NAME ouroboros EXPORT_NAME shared VERSION ${PROJECT_VERSION} SOVERSION 0)

# Hidden visibility is not enough: the C++ library's headers make their templates visible.
if(APPLE)
  target_link_options(ouroboros_shared PRIVATE "LINKER:-exported_symbol,_ouro_*")
else()
  set(exports "${CMAKE_CURRENT_LIST_DIR}/exports.map")
  target_link_options(ouroboros_shared PRIVATE "SHELL:-Xlinker \"--version-script=${exports}\"")
  set_target_properties(ouroboros_shared PROPERTIES LINK_DEPENDS "${exports}")
endif()
