cmake_minimum_required(VERSION 3.20)
project(models C)

execute_process(COMMAND kiln integration cmake OUTPUT_VARIABLE kiln_rules
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
include("${kiln_rules}")

kiln_add_module(mlp SOURCES ../mlp.hlo TARGETS x86-64/v3 raspberry-pi/4b-aarch64 nvidia/nvidia-a100)

# The same model, linked into a program.
kiln_add_library(classifier SOURCES ../mlp.hlo TARGET x86-64/v2)
add_executable(firmware firmware.c)
target_link_libraries(firmware PRIVATE classifier)
