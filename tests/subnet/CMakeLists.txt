# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
file(GLOB sources CONFIGURE_DEPENDS ${TOP}/switch/*.cpp)
list(FILTER sources EXCLUDE REGEX /main.cpp$)
add_library(switch_core STATIC ${sources})
target_include_directories(switch_core PUBLIC ${TOP}/switch)
target_link_libraries(switch_core rxe_core)
if(FUZZ)
  target_compile_options(switch_core PRIVATE -fsanitize=fuzzer-no-link)
endif()

# So that the linters see it.
add_library(switch_main OBJECT EXCLUDE_FROM_ALL ${TOP}/switch/main.cpp)
target_link_libraries(switch_main switch_core)

add_library(subnet_rig STATIC rig.cpp)
target_link_libraries(subnet_rig switch_core rxe_fake)

add_suite(subnet_test subnet_rig)
target_compile_options(subnet_test PRIVATE -O0)
