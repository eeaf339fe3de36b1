# `cmake --install`. Every path in the package files is relative, so the prefix may be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# What a C compiler must be told in order to link the static library, and a C++ compiler knows.
set(cxx_libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM cxx_libraries ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_DUPLICATES cxx_libraries)
foreach(library ${cxx_libraries})
  target_link_libraries(ouroboros INTERFACE "$<INSTALL_INTERFACE:$<$<LINK_LANGUAGE:C>:${library}>>")
endforeach()

install(DIRECTORY include/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(TARGETS ouro-check)
install(TARGETS ouroboros ouroboros_shared EXPORT ouroboros
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/ouroboros")
install(EXPORT ouroboros NAMESPACE ouroboros:: FILE ouroborosConfig.cmake
  DESTINATION "${package_folder}")
write_basic_package_version_file(ouroborosConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/ouroborosConfigVersion.cmake" DESTINATION "${package_folder}")

file(RELATIVE_PATH include_from_lib "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
set(private_flags ${cxx_libraries} ${system_libraries} ${drop_unused})
list(TRANSFORM private_flags PREPEND -l REGEX "^[^-/]")
list(JOIN private_flags " " private_flags)
configure_file("${CMAKE_CURRENT_LIST_DIR}/ouroboros.pc.in" ouroboros.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/ouroboros.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
