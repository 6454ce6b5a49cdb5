# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# ThreadSanitizer cannot share a program with ASan, so the core is compiled once more.
if(NOT SANITIZE)
  return()
endif()
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(options ${property})
  list(TRANSFORM options REPLACE address,undefined thread)
  set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()

add_core(threads_core drivers/infiniband/sw/rxe)
set_target_properties(threads_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                      EXPORT_COMPILE_COMMANDS OFF)
# It does not model fences. Those of the core publish no data: they keep wake-ups from being lost.
target_compile_options(threads_core PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
set(shared basics.cpp buffer.cpp faults.cpp memory.cpp packet.cpp space.cpp verbs.cpp)
list(TRANSFORM shared PREPEND ../rxe/fake/)
add_executable(threads_test ${sources} ${shared} ../support/main.cpp)
target_link_libraries(threads_test threads_core z GTest::gtest)
gtest_discover_tests(threads_test DISCOVERY_MODE PRE_TEST)
